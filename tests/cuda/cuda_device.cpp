#include <pullback/tests/support/expect.h>

pullback::Device pullback::test::device() { return Device::cuda(); }
