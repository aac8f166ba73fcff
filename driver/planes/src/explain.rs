//! What `floe explain` prints: every resolved value, what set it, and the pipelines that follow.

use std::fmt;

use serde_json::{Map, Value, json};

use crate::{Level, Mode, OptLevel, Resolution, Search, Stage};

/// A resolution, as it applies to one model.
pub struct Explanation<'a> {
    pub resolution: &'a Resolution,
    /// The level that the model is at.
    pub from: Level,
    /// Each function's name, and the `opt_level` that it has or takes from its caller.
    pub functions: Vec<(String, Option<OptLevel>)>,
}

impl Explanation<'_> {
    pub fn to_json(&self) -> Value {
        let mut root = json!({});
        for (key, value) in self.sections().into_iter().flat_map(|(_, values)| values) {
            *key.split('.').fold(&mut root, |object, part| &mut object[part]) = value;
        }
        let functions = self.functions.iter().map(|(name, level)| {
            (name.clone(), json!({"opt_level": self.effective(*level).to_string(), "stages": self.stages(*level)}))
        });
        let notes = self.resolution.remarks.iter().map(|remark| {
            let kind = remark.kind.to_string();
            json!({"kind": kind, "flag": remark.flag, "message": remark.to_string()})
        });
        root["penguin"] = json!({"functions": functions.collect::<Map<_, _>>()});
        root["pipelines"] = self.pipelines().into_iter().collect();
        root["set_by"] = json!(self.resolution.set_by);
        root["notes"] = notes.collect();
        root
    }

    /// Each heading of the text, and the values under it by their keys.
    fn sections(&self) -> [(&'static str, Vec<(&'static str, Value)>); 4] {
        let Resolution { plan, user_level, layer_unroll_factor_used, tensorizer_options, .. } = self.resolution;
        let (tensorizer, backend) = (plan.tensorizer, plan.backend);
        let tritium = match tensorizer.tritium.map(|tritium| tritium.search) {
            None => "off",
            Some(None) => "on",
            Some(Some(Search::Narrow)) => "autotune",
            Some(Some(Search::Wide)) => "autotune_wide",
        };
        let program = vec![
            ("target", json!(plan.target.name)),
            ("cores", json!(plan.cores)),
            ("devices", json!(plan.devices.unwrap_or_default().get())),
            ("auto_cast", json!(plan.auto_cast.map(|cast| [cast.scope.to_string(), cast.to.to_string()]))),
            ("verify", json!(plan.verify.map(|verify| verify.to_string()))),
        ];
        let first = vec![
            ("driver.optlevel", json!(user_level.to_string())),
            ("driver.dge_levels", plan.driver.dge_levels.iter().map(|level| level.to_string()).collect()),
            ("driver.layer_unroll_factor", json!(plan.driver.layers_per_module.map_or(0, u32::from))),
            ("driver.layer_unroll_factor_used", json!(layer_unroll_factor_used)),
        ];
        let second = vec![
            ("tensorizer.mode", json!(tensorizer.mode.to_string())),
            ("tensorizer.options", json!(tensorizer_options)),
            ("tensorizer.tolerance", json!(tensorizer.tolerance.map(|bound| [bound.percent, bound.absolute]))),
            ("tensorizer.init_global_state", json!(tensorizer.mode.initialises_global_state())),
            ("tensorizer.tritium", json!(tritium)),
        ];
        let fourth = vec![
            ("walrus.opt_level", json!(backend.level.to_string().parse::<u8>().ok())),
            ("walrus.allocator", json!(backend.allocator.to_string())),
            ("walrus.check_in_place", json!(backend.level.checks_in_place())),
            ("walrus.keep_transfers", json!(backend.keeps_transfers)),
            ("walrus.instruction_limit", json!(backend.instruction_limit)),
        ];
        [
            ("Program", program),
            ("Plane 1: the user's -O", first),
            ("Plane 2: the tensorizer's mode", second),
            ("Plane 4: the walrus integer", fourth),
        ]
    }

    fn effective(&self, written: Option<OptLevel>) -> OptLevel {
        written.filter(|_| self.resolution.plan.tensorizer.mode != Mode::Eager).unwrap_or_default()
    }

    fn stages(&self, written: Option<OptLevel>) -> Vec<&'static str> {
        let runs = |stage: Stage| {
            stage.level() >= self.from
                && stage.runs_in(self.resolution.plan.tensorizer.mode)
                && stage.skipped_from().is_none_or(|skipped| self.effective(written) < skipped)
        };
        Stage::PENGUIN.into_iter().filter(|&(stage, _)| runs(stage)).map(|(_, name)| name).collect()
    }

    /// One for each opt tool.
    fn pipelines(&self) -> [(&'static str, String); 2] {
        let plan = &self.resolution.plan;
        let walrus = plan.unfused_pipeline(self.from.max(Level::Walrus), Level::Neuron);
        [("penguin", plan.pipeline(self.from, Level::Walrus)), ("walrus", walrus)]
    }

    fn write_section(&self, f: &mut fmt::Formatter<'_>, (heading, values): &(&str, Vec<(&str, Value)>)) -> fmt::Result {
        writeln!(f, "{heading}")?;
        for (key, value) in values {
            let origin = self.resolution.set_by.get(key).map(|flags| format!("  (set by {})", flags.join(", ")));
            let name = key.rsplit('.').next().unwrap_or(key);
            writeln!(f, "  {name:26}{}{}", plain(value), origin.unwrap_or_default())?;
        }
        Ok(())
    }
}

impl fmt::Display for Explanation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [earlier @ .., fourth] = &self.sections();
        earlier.iter().try_for_each(|section| self.write_section(f, section))?;
        writeln!(f, "Plane 3: each function's opt_level")?;
        for (name, level) in &self.functions {
            let (name, stages) = (format!("@{} ", name.escape_debug()), plain(&json!(self.stages(*level))));
            writeln!(f, "  {name:26}{}, which runs {stages}", self.effective(*level))?;
        }
        self.write_section(f, fourth)?;
        if !self.resolution.remarks.is_empty() {
            writeln!(f, "\nNotes")?;
            self.resolution.remarks.iter().try_for_each(|remark| writeln!(f, "  {remark}"))?;
        }
        writeln!(f, "\nPipelines")?;
        self.pipelines().iter().try_for_each(|(tool, passes)| writeln!(f, "  {tool}-opt --pass-pipeline='{passes}'"))
    }
}

/// A value without JSON's punctuation.
fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(members) if !members.is_empty() => members.iter().map(plain).collect::<Vec<_>>().join(", "),
        Value::Array(_) | Value::Null => "none".to_owned(),
        value => value.to_string(),
    }
}
