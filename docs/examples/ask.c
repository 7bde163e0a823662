/* ask MODEL OPTIONS REQUEST: shows the reasoning as it is written, then prints the envelope. */
#include <needle/ndl.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  ndl_model* model = NULL;
  ndl_conversation* conversation = NULL;
  char* error = NULL;
  ndl_status status = ndl_model_open(argv[1], NULL, &model, &error);
  if (status == NDL_OK) status = ndl_conversation_new(model, argv[2], &conversation, &error);
  if (status == NDL_OK) status = ndl_start(conversation, argv[3], NULL, &error);

  for (ndl_event event = NDL_WORKING; status == NDL_OK && event != NDL_ENVELOPE;) {
    char* text = NULL;
    status = ndl_next(conversation, &event, &text, &error);
    if (text != NULL) fputs(text, event == NDL_ENVELOPE ? stdout : stderr);
    ndl_free(text);
  }

  if (error != NULL) fputs(error, stderr);
  ndl_free(error);
  ndl_conversation_free(conversation);
  ndl_model_free(model);
  return status == NDL_OK ? 0 : 1;
}
