//! Whether Tensor's array runs at its full speed, which it must earn by being busy.

use crate::timing::Throttle;

pub struct Governor {
    rule: Throttle,
    is_throttled: bool,
    window_end_ns: f64,
    /// The work that has been booked since the window began. Some may lie beyond its end.
    active_ns: f64,
    active_until_ns: f64,
}

impl Governor {
    pub fn new(rule: Throttle) -> Self {
        Self { rule, is_throttled: true, window_end_ns: f64::NEG_INFINITY, active_ns: 0.0, active_until_ns: 0.0 }
    }

    /// How many times longer work in the array takes at `now_ns`.
    pub fn slowdown(&mut self, now_ns: f64) -> f64 {
        let Throttle { slowdown, window_ns, lifted_at, returns_below } = self.rule;
        while now_ns >= self.window_end_ns {
            if self.is_throttled && self.active_ns == 0.0 {
                // The windows run freely, and no program knows where they lie. This phase gives the mean delay.
                self.window_end_ns = now_ns + (lifted_at - 0.5) * window_ns;
                break;
            }
            let beyond = (self.active_until_ns - self.window_end_ns).clamp(0.0, self.active_ns);
            let share = (self.active_ns - beyond) / window_ns;
            self.is_throttled = share < if self.is_throttled { lifted_at } else { returns_below };
            self.active_ns = beyond;
            self.window_end_ns += window_ns;
        }
        if self.is_throttled { slowdown } else { 1.0 }
    }

    pub fn record(&mut self, start_ns: f64, active_ns: f64) {
        self.active_ns += active_ns;
        self.active_until_ns = start_ns + active_ns;
    }
}

impl Throttle {
    /// The time that an unbroken run of work loses before it has earned the full speed, if it would take `active_ns`.
    pub fn warming_up_ns(&self, active_ns: f64) -> f64 {
        let slow_ns = (self.lifted_at + 0.5) * self.window_ns;
        active_ns.min(slow_ns / self.slowdown) * (self.slowdown - 1.0)
    }
}
