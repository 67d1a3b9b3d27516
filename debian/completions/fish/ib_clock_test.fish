# Made by "make manual" from the tool's table of options. Do not edit.
complete -c ib_clock_test -f
complete -c ib_clock_test -l iters -s n -x -d 'Stop after so many seconds'
complete -c ib_clock_test -l help -s h -d 'Print this help'
complete -c ib_clock_test -l version -s V -d 'Print the version'
