#include "server/frontend/tick_alarm.h"

namespace gantry::frontend {

bool TickAlarm::note_request(TimePoint idle_since, TimePoint now) {
  timer_.cancel();
  polling_.reset();
  return rhythm_.note_request(idle_since, now);
}

void TickAlarm::set() {
  const TimePoint now = Clock::now();
  const std::optional<Window> window = rhythm_.next(now);
  const bool is_near = window && now >= window->wake_at();
  polling_ = is_near ? keep_polling_() : nullptr;
  if (window) timer_.after((is_near ? window->until : window->wake_at()) - now, [this] { set(); });
}

}  // namespace gantry::frontend
