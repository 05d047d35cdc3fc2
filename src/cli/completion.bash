# _gpuvet_table gives the verbs for nothing, the options for a verb, and for a verb and one of its
# options what that takes.

_gpuvet_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

# With no reply, the shell completes file names.
_gpuvet_value() {
    if [[ $1 == *\|* ]]; then
        _gpuvet_offer -W "${1//|/ }"
    elif [[ ! $1 =~ FILE|DIR|REC ]]; then
        compopt +o default 2>/dev/null
    fi
}

# The command that starts at this word has a completion of its own.
_gpuvet_command() {
    if declare -F _command_offset >/dev/null; then
        _command_offset "$1"
    elif (($1 == COMP_CWORD)) && [[ $word != */* ]]; then
        _gpuvet_offer -c
    fi
}

_gpuvet() {
    local word=${COMP_WORDS[COMP_CWORD]} verb=${COMP_WORDS[1]} manner options value i
    COMPREPLY=()
    if ((COMP_CWORD == 1)); then
        _gpuvet_offer -W "$(_gpuvet_table '')"
        return
    fi
    read -r manner options < <(_gpuvet_table "$verb") || return 0
    for ((i = 2; i < COMP_CWORD; i++)); do
        value=$(_gpuvet_table "$verb${COMP_WORDS[i]}")
        if [[ ${COMP_WORDS[i]} == -?* && $value ]]; then
            # The shell makes a word of each "=" and ":".
            [[ ${COMP_WORDS[i + 1]} == = ]] && ((i++))
            ((i++))
            while [[ ${COMP_WORDS[i + 1]-} == [=:] ]]; do ((i += 2)); done
            if ((i >= COMP_CWORD)); then
                word=${word#=}
                _gpuvet_value "$value"
                return
            fi
        elif [[ $manner == runs && ${COMP_WORDS[i]} == -- ]]; then
            _gpuvet_command $((i + 1))
            return
        elif [[ $manner == runs && ${COMP_WORDS[i]} != -* ]]; then
            _gpuvet_command $i
            return
        fi
    done
    if [[ $word == -* ]]; then
        _gpuvet_offer -W "$options"
    elif [[ $manner == runs ]]; then
        _gpuvet_command "$COMP_CWORD"
    fi
}

complete -o default -F _gpuvet gpuvet
