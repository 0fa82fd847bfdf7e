// Takes the place of this folder in a build without nvcc, where Device::cuda() throws.
#include <pullback/bench/harness/target.h>

namespace pullback::bench {

Target cuda_target(Notes& /*notes*/) { return {Device::cuda()}; }

}  // namespace pullback::bench
