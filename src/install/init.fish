# Written by `sidewire install`, for interactive fish. What it defines also works once the shims are gone.
status is-interactive; or exit 0

set -g __sidewire_shims @SHIMS@

# Version managers and installers keep putting their own folders first. A function for each agent, as in bash, could
# not be run in the background.
function __sidewire_first --on-variable PATH
    # One command's own PATH must not become the shell's.
    if set -ql PATH; or test "$PATH[1]" = $__sidewire_shims; or not test -d $__sidewire_shims
        return 0
    end
    set -l folders $PATH
    while set -l at (contains -i -- $__sidewire_shims $folders)
        set -e folders[$at]
    end
    set -gx PATH $__sidewire_shims $folders
end
__sidewire_first

function __sidewire_run
    if test -x $__sidewire_shims/(string replace -r '.*/' '' -- $argv[1])
        $__sidewire_shims/../run $argv
    else
        $argv
    end
end

# An alias that gives the agent's path would pass the shims.
for __sidewire_name in @AGENTS@
    functions -q $__sidewire_name; or continue
    functions $__sidewire_name | string match -qr -- "^function .*--description .alias "; or continue
    functions $__sidewire_name |
        string replace -r -- '^(\s+)([/~.$"\'].*/'$__sidewire_name'[ "\'])' '$1__sidewire_run $2' | source
end
set -e __sidewire_name
