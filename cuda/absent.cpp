// Takes the back end's place in a build without nvcc.
#include <pullback/engine/error.h>
#include <pullback/engine/ranks.h>

pullback::Device pullback::Device::cuda() { fail<InputError>("this pullback was built without CUDA's nvcc"); }

pullback::Device pullback::own_gpu(const Ranks& /*ranks*/) { return Device::cuda(); }
