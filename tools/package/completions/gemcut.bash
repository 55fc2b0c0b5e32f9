# shellcheck shell=bash
_gemcut() {
  COMPREPLY=()
  local word
  while read -r word; do COMPREPLY+=("$word"); done < <(gemcut --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gemcut gemcut
