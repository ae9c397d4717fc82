# Completion of betanmf for fish.
function __betanmf_candidates
    set -l words (commandline -opc)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    command -q $program; and $program __complete $words[2..] :(commandline -ct) 2>/dev/null
end
complete -c betanmf -f -a '(__betanmf_candidates | string match -v :files)'
complete -c betanmf -F -n 'contains :files (__betanmf_candidates)'
