// A convolution is a take of windows and a product, so its derivatives follow from theirs.
#include <numeric>

#include <pullback/engine/ops.h>
#include <pullback/engine/ops/rules.h>

namespace pullback {
namespace {

Tensor surrounded(Tensor images, int64_t padding) {
  for (const int axis : {1, 2}) {
    const Tensor margin = zeros(images.shape().with(axis, padding), images.dtype(), images.device());
    images = concatenate({margin, images, margin}, axis);
  }
  return images;
}

/// [count, down, across, the window's elements]
Tensor windows_of(const Tensor& images, int64_t height, int64_t width, int64_t stride) {
  const Shape& shape = images.shape();
  const int64_t down = (shape[1] - height) / stride + 1, across = (shape[2] - width) / stride + 1;
  const int64_t run = std::gcd(std::gcd(width, stride), shape[2]);  // So many pixels always move together.
  std::vector<int32_t> runs;
  for (int64_t window = 0; window < down * across; ++window) {
    const int64_t corner = (window / across * shape[2] + window % across) * stride;
    for (int64_t pixel = 0; pixel < height * width; pixel += run)
      runs.push_back(static_cast<int32_t>((corner + pixel / width * shape[2] + pixel % width) / run));
  }
  const Tensor taken = take(reshape(images, {shape[0], shape[1] * shape[2] / run, run * shape[3]}),
                            tensor(runs, {std::ssize(runs)}, images.device()), 1);
  return reshape(taken, {shape[0], down, across, height * width * shape[3]});
}

/// The filters' gradient is a sum over the images. Summed in groups, it can be shared among threads.
int64_t groups_for(int64_t images) {
  constexpr int64_t kMostGroups = 16, kFewestImages = 8;
  int64_t groups = NoGrad::active() ? 1 : std::gcd(images, kMostGroups);
  while (groups > 1 && images / groups < kFewestImages) groups /= 2;
  return groups;
}

}  // namespace

Tensor conv2d(const Tensor& images, const Tensor& filters, int64_t stride, int64_t padding) {
  rules::require_same_dtype("conv2d", images, filters);
  rules::require_domain("conv2d", images, kernels::Domain::real);
  const Shape& filter = filters.shape();
  if (images.rank() != 4 || filters.rank() != 4 || images.shape()[3] != filter[2] || filters.count() == 0)
    rules::mismatch("conv2d", images, filters,
                    "must be [count, height, width, channels] and [height, width, channels, filters]");
  if (stride < 1 || padding < 0)
    fail("conv2d: the stride must be at least 1 and the padding at least 0, but they are ", stride, " and ",
         padding);
  const Tensor whole = padding > 0 ? surrounded(images, padding) : images;
  if (whole.shape()[1] < filter[0] || whole.shape()[2] < filter[1])
    rules::mismatch("conv2d", images, filters, "do not fit: an image is smaller than a filter");
  if (whole.shape().count(1, 3) > INT32_MAX) fail("conv2d: an image may have at most 2^31 - 1 pixels");

  const Tensor windows = windows_of(whole, filter[0], filter[1], stride);
  const int64_t groups = groups_for(images.shape()[0]), depth = filter.count(0, 3);
  const Tensor products = matmul(reshape(windows, {groups, windows.shape().count(0, 3) / groups, depth}),
                                 reshape(filters, {1, depth, filter[3]}));
  return reshape(products, windows.shape().with(3, filter[3]));
}

}  // namespace pullback
