#include <ostream>

#include <pullback/engine/backend.h>
#include <pullback/engine/device.h>

namespace pullback {

std::string Device::name() const { return backend_->name(); }

std::string Device::description() const { return backend_->description(); }

std::ostream& operator<<(std::ostream& out, const Device& device) { return out << device.name(); }

}  // namespace pullback
