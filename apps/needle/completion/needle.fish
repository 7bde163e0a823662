function __needle_candidates
    set --local typed (commandline --current-process --tokenize --cut-at-cursor)
    set --local partial (commandline --current-token --cut-at-cursor)
    set --local program (string replace --regex '^~/' $HOME/ -- $typed[1])
    $program --complete $typed[2..] "$partial" 2>/dev/null | string match '*'
end

complete needle --condition '__needle_candidates >/dev/null' --no-files --arguments '(__needle_candidates)'
