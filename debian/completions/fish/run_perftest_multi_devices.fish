# Made by "make manual" from the tool's table of options. Do not edit.
complete -c run_perftest_multi_devices -f
complete -c run_perftest_multi_devices -l devices -s d -x -d 'The devices, such as mlx5_0,mlx5_1'
complete -c run_perftest_multi_devices -l cmd -s C -x -d 'The benchmark and its options, without a host'
complete -c run_perftest_multi_devices -l cores -s c -x -d 'The core to pin each process to'
complete -c run_perftest_multi_devices -l ib_ports -s i -x -d 'The port of each device'
complete -c run_perftest_multi_devices -l gid_indexes -s x -x -d 'The GID index of each device'
complete -c run_perftest_multi_devices -l remote -s r -x -d 'The server'\''s host; this makes it the client'
complete -c run_perftest_multi_devices -l help -s h -d 'Print the help'
