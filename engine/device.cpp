#include <ostream>

#include <pullback/engine/backend/backend.h>
#include <pullback/engine/device.h>

namespace pullback {

void Device::pipeline(const std::function<void()>& work) const { backend_->pipeline(work); }

std::vector<std::string> Device::warnings() const { return backend_->warnings(); }

bool Device::is_host() const { return backend_->is_host(); }

std::string Device::name() const { return backend_->name(); }

std::string Device::description() const { return backend_->description(); }

std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.name(); }

}  // namespace pullback
