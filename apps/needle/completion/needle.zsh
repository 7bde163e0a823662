#compdef needle

local -a found
found=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
if (($#found)); then
  found=(${${found%$'\t'}/$'\t'/:})
  _describe needle found
else
  compset -P '--*='
  _files
fi
