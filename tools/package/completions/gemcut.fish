function __gemcut_words
    set -l current (commandline -ct)
    gemcut --complete (commandline -opc)[2..] "$current" 2>/dev/null
end
complete -c gemcut -n '__gemcut_words | string length -q' -f -a '(__gemcut_words)'
