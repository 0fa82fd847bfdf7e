#!/usr/bin/env bash
# Open MPI's mpirun, kept to this machine's shared memory and loopback. It works as root, in a container, and with more
# ranks than cores. Its own files go in the working folder, where no other job's can meet them.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_btl_vader_backing_directory=$PWD
export OMPI_MCA_orte_tmpdir_base=$PWD OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0
exec mpirun --oversubscribe --bind-to none "$@" </dev/null
