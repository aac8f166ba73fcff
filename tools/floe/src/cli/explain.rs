//! `floe explain`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use floe_planes::{Explanation, Inherited, Level};

use super::{
    console::{Console, Outcome},
    files,
    options::{Options, print_remarks},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The model, for its functions and its target [default: an HLO program with one function, `main`]
    model: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reader: files::Reader,

    #[command(flatten)]
    options: Options,
}

impl Arguments {
    pub fn execute(self, console: &mut Console) -> Outcome {
        self.options.set_up(console)?;
        let (from, inherited, functions) = match &self.model {
            None => (Level::Hlo, Inherited::default(), vec![("main".to_owned(), None)]),
            Some(path) => {
                let source = console.attempt(None, || self.reader.model(path))?;
                let compiler = self.options.compiler();
                console.compile(&compiler, &source, || {
                    let model = console.during("parsing the model", || compiler.read(&source))?;
                    Ok((model.level(), model.inherited()?, model.functions()?))
                })?
            }
        };
        let resolution = &self.options.resolve(console, inherited)?;
        // The text has them too, and a terminal would show both.
        if self.json || !io::stdout().is_terminal() {
            print_remarks(console, resolution);
        }
        let explanation = Explanation { resolution, from, functions };
        console.attempt(None, || {
            if self.json { files::print_json(&explanation.to_json()) } else { files::print(explanation) }
        })
    }
}
