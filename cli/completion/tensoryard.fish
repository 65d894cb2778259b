function __tensoryard_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    tensoryard --complete $words[2..] "$current"
end
complete --command tensoryard --arguments '(__tensoryard_complete)'
