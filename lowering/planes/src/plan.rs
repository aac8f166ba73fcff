//! What a compile will do, with every flag resolved.

use crate::{Level, Stage};

/// The resolved flags of one compile. The default is what no flags give.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The name of the target. Without one, a module keeps its own, or gets the default.
    pub target: Option<&'static str>,
}

impl Plan {
    /// The pipeline that takes a module from the level `from` down to `to`, as `--pass-pipeline` accepts it.
    pub fn pipeline(&self, from: Level, to: Level) -> String {
        let set_target = match self.target {
            Some(target) => format!("floe-set-target{{target={target}}}"),
            None => "floe-set-target".to_owned(),
        };
        let stages: String = Stage::between(from, to).map(|stage| format!(",{}", stage.name())).collect();
        format!("builtin.module({set_target}{stages})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stopping_and_resuming_runs_each_stage_once() {
        for level in Level::ALL {
            let resumed = Stage::between(Level::Hlo, level).chain(Stage::between(level, Level::Neuron));
            assert_eq!(resumed.collect::<Vec<_>>(), Stage::ALL, "at {level}");
        }
    }

    #[test]
    fn a_pipeline_names_the_target_and_then_the_stages() {
        assert_eq!(
            Plan { target: Some("trn1") }.pipeline(Level::Hlo, Level::Penguin),
            "builtin.module(floe-set-target{target=trn1},hlo-pipeline,hlo-to-penguin-pipeline)"
        );
    }
}
