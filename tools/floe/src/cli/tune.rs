//! `floe tune`. Each candidate of the driver's search is a real `floe compile` in a process of its own, so the flags in
//! a row reproduce it and the budget can stop it.

use std::{
    ffi::OsString,
    fmt::Write,
    fs::{self, File},
    ops::ControlFlow,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use floe_compile::{Compiler, tune};
use floe_mlir::{Error, Verification};
use floe_planes::{Flags, Inherited};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    console::{Console, Outcome},
    files,
};

const POLL: Duration = Duration::from_millis(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// As for `floe compile`
    model: PathBuf,

    /// Stop searching after this long
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds)]
    budget: Duration,

    /// Write the fastest executable here
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reader: files::Reader,

    #[command(flatten)]
    flags: Flags,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f32(seconds).ok());
    duration.ok_or("it must be a number of seconds")
}

/// A setting that compiled.
struct Row {
    words: Vec<String>,
    executable: PathBuf,
    latency_us: f64,
    stored_instructions: u64,
    compile_seconds: f64,
}

struct Search<'a> {
    /// The command line that starts another `floe`.
    launcher: &'a [OsString],
    /// The name to compile, which an executable records. What cannot be read twice is `-`, from a copy.
    model: PathBuf,
    directory: TempDir,
    start: Instant,
    budget: Duration,
}

impl Arguments {
    pub fn execute(self, console: &Console, launcher: &[OsString]) -> Outcome {
        let start = Instant::now();
        floe_io::check_apart(&self.output, [&self.model]).map_err(|refusal| console.refuse(refusal))?;
        let source = console.attempt(None, || self.reader.model(&self.model))?;
        let compiler = Compiler::new(Verification::None).with_target(self.flags.target());
        let inherited = console.compile(&compiler, &source, || compiler.read(&source)?.inherited())?;
        self.flags.resolve(inherited).map_err(|refusal| console.refuse(refusal))?;

        console.attempt(None, || {
            let directory = TempDir::new().context("cannot make a temporary directory")?;
            let is_file = self.model.as_path() != floe_io::STANDARD_STREAM && self.model.is_file();
            let (model, copy) =
                if is_file { (&*self.model, &[][..]) } else { (Path::new(floe_io::STANDARD_STREAM), &*source.bytes) };
            fs::write(directory.path().join("stdin"), copy).context("cannot copy the model")?;
            let (model, budget) = (model.to_owned(), self.budget);
            let search = Search { launcher, model, directory, start, budget };
            let mut rows = search.run(console, self.flags.words(), inherited)?;
            // The sort is stable, so a tie goes to the flags given.
            rows.sort_by(|a, b| a.latency_us.total_cmp(&b.latency_us));
            if let Some(path) = &self.output {
                floe_io::write(path, |out| out.write_all(&fs::read(&rows[0].executable)?))?;
            }
            if self.json { files::print_json(&to_json(&rows)) } else { files::print(table(&rows)) }
        })
    }
}

impl Search<'_> {
    /// The first row is that of the flags given.
    fn run(&self, console: &Console, given: &[String], inherited: Inherited) -> Result<Vec<Row>, Error> {
        let first = self.measure(console, given, 0).context("the model was not compiled with the flags given")?;
        let latency_us = first.latency_us;
        console.note(format_args!("{latency_us:.1} us simulated, with {}", quoted(given)));
        let mut rows = vec![first];
        let outcome = tune::search(given, latency_us, inherited, |words| {
            if self.start.elapsed() >= self.budget {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(self.add_row(console, words, &mut rows))
        });
        if outcome.is_break() {
            console.note("the budget is spent, with settings left to try");
        }
        Ok(rows)
    }

    /// Gives its latency, unless there is no result.
    fn add_row(&self, console: &Console, words: &[String], rows: &mut Vec<Row>) -> Option<f64> {
        let flags = quoted(words);
        match self.measure(console, words, rows.len()) {
            Ok(row) => {
                let latency_us = row.latency_us;
                console.note(format_args!("{latency_us:.1} us simulated, with {flags}"));
                rows.push(row);
                Some(latency_us)
            }
            Err(error) => {
                console.note(format_args!("no result with {flags}: {error}"));
                None
            }
        }
    }

    fn measure(&self, console: &Console, words: &[String], row: usize) -> anyhow::Result<Row> {
        let executable = self.directory.path().join(format!("{row}.floe"));
        let start = Instant::now();
        let mut compile = self.floe("compile")?;
        compile.arg("--verbose=error").args(words).arg("-o").arg(&executable).arg("--").arg(&self.model);
        console.during(&format!("compiling with {}", quoted(words)), || self.finish(&mut compile))?;
        let compile_seconds = start.elapsed().as_secs_f64();
        let json =
            console.during("simulating", || self.finish(self.floe("profile")?.arg("--json").arg(&executable)))?;
        let profile: Value = serde_json::from_slice(&json)?;
        Ok(Row {
            words: words.to_vec(),
            executable,
            latency_us: profile["latency_us"].as_f64().context("a profile has a latency")?,
            stored_instructions: profile["stored_instructions"].as_u64().context("a profile has a size")?,
            compile_seconds,
        })
    }

    /// Gives what the command prints, unless it fails or the budget ends first.
    fn finish(&self, command: &mut Command) -> anyhow::Result<Vec<u8>> {
        let [copy, results, messages] = ["stdin", "stdout", "stderr"].map(|name| self.directory.path().join(name));
        command.stdin(File::open(copy)?);
        let mut child = command.stdout(File::create(&results)?).stderr(File::create(&messages)?).spawn()?;
        loop {
            match child.try_wait()? {
                Some(status) if status.success() => return Ok(fs::read(results)?),
                Some(status) => {
                    bail!("{} ({status})", fs::read_to_string(messages)?.lines().next().unwrap_or("it failed"))
                }
                None if self.start.elapsed() < self.budget => thread::sleep(POLL),
                None => {
                    child.kill().and_then(|()| child.wait())?;
                    bail!("the budget of {:?} ran out", self.budget)
                }
            }
        }
    }

    /// A command of this same `floe`. The model has passed the limit on its size already.
    fn floe(&self, subcommand: &str) -> anyhow::Result<Command> {
        let (program, words) = self.launcher.split_first().context("there is no command that starts `floe`")?;
        let mut command = Command::new(program);
        command.args(words).args([subcommand, "--max-file-size=inf"]);
        Ok(command)
    }
}

/// The words as a shell would take them.
fn quoted(words: &[String]) -> String {
    let quote = |word: &String| match word.split_once('=') {
        Some((flag, value)) if value.contains(' ') => format!("{flag}='{value}'"),
        _ => word.clone(),
    };
    if words.is_empty() { "no flags".to_owned() } else { words.iter().map(quote).collect::<Vec<_>>().join(" ") }
}

fn table(rows: &[Row]) -> String {
    let mut text = "simulated latency  instructions  compile time  flags\n".to_owned();
    for Row { latency_us, stored_instructions, compile_seconds, words, .. } in rows {
        let flags = quoted(words);
        writeln!(text, "{latency_us:14.1} us  {stored_instructions:12}  {compile_seconds:10.2} s  {flags}")
            .expect("a string can grow");
    }
    text + &format!("\nThe fastest is with {}.\n", quoted(&rows[0].words))
}

fn to_json(rows: &[Row]) -> Value {
    let row = |row: &Row| {
        json!({
            "flags": row.words,
            "latency_us": row.latency_us,
            "stored_instructions": row.stored_instructions,
            "compile_seconds": row.compile_seconds,
        })
    };
    json!({"best": row(&rows[0]), "settings": rows.iter().map(row).collect::<Value>()})
}
