# The exported policies are compiled as C, by the same compiler.
pullback_test(runs AT_LENGTH USES pullback::runs pullback::walker SOURCES agents_test.cpp checkpoint_test.cpp config_test.cpp
              evaluation_test.cpp export_c_test.cpp networks_test.cpp own_parts_test.cpp resuming_test.cpp stopping_test.cpp run_test.cpp spdl_test.cpp statistics_test.cpp train_test.cpp
              DEFINES COMPILER="${CMAKE_CXX_COMPILER}")

pullback_test(faults AT_LENGTH USES pullback::runs SOURCES faults_test.cpp)
target_link_options(pullback_faults_test PRIVATE LINKER:--wrap=open,--wrap=write,--wrap=fsync,--wrap=rename,--wrap=ftruncate)
