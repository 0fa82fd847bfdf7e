#include <pullback/cli/program.h>

int main(int argc, char** argv) { return pullback::cli::run_program(argc, argv, {}); }
