#include <pullback/cli/command_line.h>
#include <pullback/walker/walker.h>

int main(int argc, char** argv) {
  pullback::offer_walker();
  return pullback::command_line(argc, argv, {.cuda = pullback::Device::cuda});
}
