add_subdirectory(text)

add_subdirectory(grammar)

add_subdirectory(guard)

add_subdirectory(export)

add_subdirectory(model)

add_subdirectory(chat)

add_subdirectory(eval)
