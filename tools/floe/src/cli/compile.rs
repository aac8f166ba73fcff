//! `floe compile`.

use std::path::{Path, PathBuf};

use floe_isa::Target;

use super::{
    console::{Console, Outcome},
    files,
    options::{Options, print_remarks},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// MLIR text or bytecode, at any of the four levels. `-` is standard input
    model: PathBuf,

    #[command(flatten)]
    options: Options,
}

impl Arguments {
    pub fn execute(self, console: &mut Console) -> Outcome {
        self.options.set_up(console)?;
        let source = console.attempt(None, || files::read_model(&self.model))?;
        let compiler = self.options.compiler();
        let mut model = console.compile(&compiler, &source, || compiler.read(&source))?;
        let resolution = self.options.resolve(console, console.attempt(Some(&source), || model.inherited())?)?;
        let plan = &resolution.plan;
        if Target::named(plan.chip.name()).is_err() {
            return Err(console.refuse(format_args!("Floe cannot generate code for {} yet", plan.chip)));
        }
        print_remarks(console, &resolution);

        let bytes = console.compile(&compiler, &source, || match self.options.emit {
            Some(level) => {
                console.info(format_args!("running {}", plan.pipeline(model.level(), level)));
                model.lower(plan, level).map(|()| model.to_text().into_bytes())
            }
            None => Ok(model.encode(plan)?.encode()),
        })?;
        let output = self.output_path();
        console.attempt(None, || files::write(&output, |out| out.write_all(&bytes)))?;
        if output.extension().is_some_and(|extension| extension == "neff") {
            console.warn(format_args!(
                "{} is in Floe's own format. It is not a NEFF, and no device loads it",
                output.display()
            ));
        }
        Ok(())
    }

    fn output_path(&self) -> PathBuf {
        match &self.options.output {
            Some(path) => path.clone(),
            None if self.options.emit.is_some() => files::STANDARD_STREAM.into(),
            None => {
                let name = self.model.file_name().filter(|&name| name != files::STANDARD_STREAM);
                name.map_or(Path::new("model"), Path::new).with_extension("floe")
            }
        }
    }
}
