//! A line on the terminal that says what a slow command is doing. It goes away again, so it leaves no trace in a log.

use std::{
    env,
    io::{self, IsTerminal, Write},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

/// A command that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(200);
/// A line that wrapped could not be erased.
const MOST_COLUMNS: usize = 72;
const ERASE: &str = "\r\x1b[K";

pub struct Status {
    start: Instant,
    is_wanted: bool,
    line: Mutex<Line>,
    /// The instructions that a simulation has executed, if one is running.
    pub executed: AtomicU64,
}

#[derive(Default)]
struct Line {
    activity: Option<String>,
    is_drawn: bool,
}

impl Status {
    /// On a terminal, a thread redraws the line for as long as the status lives.
    pub fn start() -> Arc<Self> {
        let is_wanted = io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb");
        let status = Arc::new(Self { start: Instant::now(), is_wanted, line: Mutex::default(), executed: 0.into() });
        let watched = Arc::downgrade(&status);
        if is_wanted {
            thread::spawn(move || {
                while watched.upgrade().inspect(|status| status.draw(&mut status.line())).is_some() {
                    thread::sleep(TICK);
                }
            });
        }
        status
    }

    /// Says what is being done from now on, or takes the line away.
    pub fn set(&self, activity: Option<&str>) {
        let mut line = self.line();
        line.erase();
        line.activity = activity.map(str::to_owned);
        self.executed.store(0, Ordering::Relaxed);
        self.draw(&mut line);
    }

    /// Writes whole lines to standard error, above the status.
    pub fn print_above(&self, text: &str) {
        let mut line = self.line();
        line.erase();
        print(text);
    }

    fn draw(&self, line: &mut Line) {
        let elapsed = self.start.elapsed();
        let Some(activity) = line.activity.as_ref().filter(|_| self.is_wanted && elapsed >= PATIENCE) else { return };
        let count = match self.executed.load(Ordering::Relaxed) {
            0 => String::new(),
            executed => format!(", {executed} instructions so far"),
        };
        let text = format!("floe: [{} s] {activity}{count}", elapsed.as_secs());
        print(&format!("{ERASE}{text:.MOST_COLUMNS$}"));
        line.is_drawn = true;
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.line.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Line {
    fn erase(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            print(ERASE);
        }
    }
}

/// If a message cannot be written, there is nowhere left to say so.
fn print(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}
