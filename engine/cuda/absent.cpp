// Takes the back end's place in a build without nvcc.
#include <pullback/engine/device.h>
#include <pullback/kernels/error.h>

pullback::Device pullback::Device::cuda() {
  fail<InputError>("this pullback was built without CUDA, which needs nvcc and PULLBACK_LEAN=OFF");
}

pullback::Device pullback::Device::cuda(const Ranks& /*ranks*/) { return cuda(); }
