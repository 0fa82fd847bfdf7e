#include <cstdarg>
#include <cstdio>

#include <pullback/bindings/c/boundary.h>

namespace pullback::c {
namespace {

constexpr size_t kLongestMessage = 1024;

thread_local char last_message[kLongestMessage];

}  // namespace

pullback_status report(pullback_status status, const char* function, const char* format, ...) noexcept {
  const int used = std::snprintf(last_message, kLongestMessage, "%s: ", function);
  std::va_list parts;
  va_start(parts, format);
  std::vsnprintf(last_message + used, kLongestMessage - used, format, parts);
  va_end(parts);
  return status;
}

pullback_status report_exception(const char* function, Blame blame) noexcept {
  const auto as = [=](pullback_status status, const char* cause) {
    return report(status, function, "%s", cause);
  };
  try {
    throw;
  } catch (const OrderError& error) {
    return as(PULLBACK_OUT_OF_ORDER, error.what());
  } catch (const NonFiniteError& error) {
    return as(PULLBACK_NOT_FINITE, error.what());
  } catch (const InputError& error) {
    return as(blame.input, error.what());
  } catch (const std::bad_alloc&) {
    return as(PULLBACK_FAILED, "out of memory");
  } catch (const std::exception& error) {
    return as(blame.other, error.what());
  }
}

}  // namespace pullback::c

const char* pullback_version(void) { return PULLBACK_VERSION; }

const char* pullback_last_error(void) { return pullback::c::last_message; }
