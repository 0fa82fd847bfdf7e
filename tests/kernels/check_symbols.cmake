# cmake -DNM=nm -DISA=avx2 -DTABLE=kKernelSet "-DOBJECTS=a.o;b.o" -P check_symbols.cmake
#
# Fails if the objects define a global or weak symbol that does not belong to their instruction set. The linker
# keeps one copy of such a symbol for the whole program, and an older processor could be handed this one.
execute_process(COMMAND ${NM} --defined-only --extern-only --portability ${OBJECTS}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "\n" ";" symbols "${listing}")
list(FILTER symbols INCLUDE REGEX "^[^ ]+ [A-Za-z] ")
if(NOT symbols MATCHES "${TABLE}")
  message(FATAL_ERROR "The objects of ${ISA} do not define ${TABLE}:\n${listing}")
endif()

# In a mangled name, each namespace follows its length.
list(FILTER symbols EXCLUDE REGEX "8pullback(7kernels3cpu|5bench)[0-9]+${ISA}|[0-9]Eigen_${ISA}")
# A pointer for the unwinder, with no code in it.
list(FILTER symbols EXCLUDE REGEX "^DW\\.ref\\.")
if(symbols)
  list(JOIN symbols "\n" strays)
  message(FATAL_ERROR "The ${ISA} kernels define symbols that other code could share:\n${strays}")
endif()
