#include <utility>

#include <pullback/engine/support/interrupt.h>

namespace pullback {
namespace {

thread_local Interrupter* current_interrupter = nullptr;

}  // namespace

Interrupter::Scope::Scope(Interrupter* interrupter)
    : previous_(std::exchange(current_interrupter, interrupter)) {}

Interrupter::Scope::~Scope() { current_interrupter = previous_; }

Interrupter* Interrupter::current() { return current_interrupter; }

}  // namespace pullback
