//! What a profile counts, and whom it blames.

use floe_executable::{Executable, Source, Step};
use floe_isa::DType::*;
use floe_isa::*;
use floe_profile::{Profile, occupancy, write_html, write_trace};
use floe_simulator::Simulator;
use serde_json::{Value, json};

use crate::builder::*;

const HOSTILE_NAME: &str = "</script>\u{1b}[2J\"";

/// Loads a tile, multiplies it by itself 100 times, and spills the result.
pub fn dense() -> Executable {
    let (tile, result) = (sbuf(0, BF16, 128, 512), sbuf(4096, F32, 128, 512));
    let load = dma(&tile, &hbm(0, BF16, 128, 512)).dge_mode(DgeMode::Swdge).engine(Engine::GpSimd);
    let matmul = Matmul::new(psum(0, 128, 512), sbuf(0, BF16, 128, 128), tile);
    let from = |source, step| Step { source: Some(source), ..step };
    let mut steps = vec![from(0, Step::new(load).then_add(0, 16))];
    steps.extend((0..100).map(|k| from(1, Step::new(matmul.clone().accumulate(k > 0)).after(0, 16).then_add(1, 1))));
    steps.push(from(1, Step::new(TensorCopy::new(result.clone(), matmul.dst)).after(1, 100).then_add(2, 1)));
    steps.push(Step { spill: true, ..Step::new(dma(&hbm(1 << 20, F32, 128, 512), &result)).after(2, 1) });
    let source = |op: &str, line| Source { op: op.into(), file: "/models/model.py".into(), line, column: 1 };
    Executable { sources: vec![source(HOSTILE_NAME, 3), source("dot_general", 4)], ..program(steps) }
}

fn profile() -> Profile {
    profile_of(&dense())
}

#[test]
fn the_json_counts_what_executes() {
    let profile = serde_json::to_value(profile()).unwrap();
    let expected = json!({
        "target": "trn1", "cores": 1, "launch_us": 17.0, "stored_instructions": 103, "executed_instructions": 103,
        "matmul_flops": 100u64 * 2 * 128 * 128 * 512, "hbm_read_bytes": 128 * 1024, "hbm_write_bytes": 128 * 2048,
        "spill_bytes": 128 * 2048, "dge_transfers": 1, "static_descriptor_bytes": 128 * 16, "scalar_programs": 0,
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&profile[key], value, "{key}"));
    for (engine, count) in [("tensor", 100), ("vector", 1), ("scalar", 0), ("gpsimd", 1), ("sync", 1), ("dma", 2)] {
        assert_eq!(profile["engines"][engine]["instructions"], count, "{engine}");
    }
    assert_eq!(profile["engines"]["gpsimd"]["busy_us"], 0.5);
}

#[test]
fn the_critical_path_adds_up_to_the_latency() {
    let profile = profile();
    let path = &profile.critical_path_us;
    let by_part = path.engines.named().iter().map(|(_, us)| **us).sum::<f64>() + path.dma_latency + path.handover;
    let by_op: f64 = profile.ops.iter().map(|op| op.critical_us).sum();
    assert!((by_part - profile.latency_us).abs() < 1e-9 && (by_op - profile.latency_us).abs() < 1e-9);
    assert!((path.engines.tensor - (100. * 512. + 32.) / 2800.).abs() < 1e-9);
    assert!((profile.roofline.us() - 100. * 512. / 2800.).abs() < 1e-9);
    assert_eq!((profile.bound().0, &*profile.ops[0].op), ("Tensor", "dot_general"));
}

#[test]
fn overheads_are_a_part_of_the_engines_work() {
    let Profile { overheads, engines, critical_path_us: path, .. } = profile();
    assert_eq!(overheads.named().map(|(_, work)| work.instructions), [0, 0, 1, 0]);
    // The load and the spill have as many runs, all too short for their length to count.
    assert!((overheads.spills.busy_us / engines.dma.busy_us - 0.5).abs() < 1e-9);
    assert!(overheads.spills.critical_us > overheads.spills.busy_us);
    assert_eq!(engines.named().map(|(_, work)| work.critical_us), path.engines.named().map(|(_, us)| *us));
}

#[test]
fn names_are_short_and_tell_ops_apart() {
    let source = |op: &str, column| Source { op: op.into(), file: "model.py".into(), line: 4, column };
    let report = |sources| profile_of(&Executable { sources, ..dense() }).to_string();
    let twins = report(vec![source("jit(f)/add", 3), source("jit(f)/add", 9)]);
    assert!(!twins.contains("jit(f)") && twins.contains("model.py:4:3") && twins.contains("model.py:4:9"), "{twins}");
    let long = report(vec![source(&("layer/".repeat(1000) + "exp"), 3), source("add", 9)]);
    assert!(long.contains("layer/exp  model.py:4  ") && long.lines().all(|line| line.len() < 160), "{long}");
}

#[test]
fn a_queue_of_transfers_is_bound_by_dma() {
    let load = |number: u64| Step::new(dma(&sbuf(number * 4096, U8, 128, 4096), &hbm(0, U8, 128, 4096)));
    let profile = profile_of(&program((0..10).map(load)));
    assert_eq!(profile.bound().0, "DMA");
    assert!((profile.bound().1 - profile.engines.dma.busy_us).abs() < 1e-9);
}

#[test]
fn short_runs_are_pointed_out() {
    let strided = dma(&sbuf(0, F32, 128, 64), &view(&hbm(0, F32, 1, 1), 0, [(1, 128), (128, 64)]));
    let report = profile_of(&program([Step::new(strided)])).to_string();
    assert!(report.contains("DMA runs of only 4 B"), "{report}");
}

#[test]
fn the_report_names_the_bound_and_the_users_line() {
    let report = profile().to_string();
    for part in ["simulated", "Bound by   Tensor", "dot_general", "model.py:4", "262 kB of spills"] {
        assert!(report.contains(part), "`{part}` is not in:\n{report}");
    }
    assert!(!report.contains('\u{1b}'));
}

#[test]
fn the_trace_has_a_track_for_each_engine_and_keeps_names_as_text() {
    let (executable, mut text) = (dense(), Vec::new());
    write_trace(&Simulator::new(&executable).unwrap().timeline().unwrap(), &mut text).unwrap();
    let trace: Value = serde_json::from_slice(&text).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let track = |name: &str| {
        let id = &events.iter().find(|event| event["args"]["name"] == name).unwrap()["tid"];
        events.iter().filter(|event| event["ph"] == "X" && event["tid"] == *id).collect::<Vec<_>>()
    };
    assert_eq!(["Tensor", "Vector", "Scalar", "DMA"].map(|name| track(name).len()), [100, 1, 0, 2]);
    assert_eq!(track("DMA")[0]["ts"], 1.0);
    assert!(track("DMA")[0]["args"]["source"].as_str().unwrap().starts_with(HOSTILE_NAME));
}

#[test]
fn a_tile_occupies_memory_from_its_write_to_its_last_read() {
    let executable = dense();
    let timeline = Simulator::new(&executable).unwrap().timeline().unwrap();
    let (sbuf, psum) = (occupancy(&timeline, 0, Space::Sbuf, 100), occupancy(&timeline, 0, Space::Psum, 100));
    assert_eq!([sbuf[1], sbuf[50], sbuf[98]].map(f32::round), [1024., 1024., 2048.]);
    assert_eq!([psum[1], psum[50], psum[98]].map(f32::round), [0., 2048., 0.]);
}

#[test]
fn the_page_holds_names_only_as_data() {
    let (executable, mut page) = (dense(), Vec::new());
    write_html(&Simulator::new(&executable).unwrap().timeline().unwrap(), &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    let data = page.split_once(r#"type="application/json">"#).unwrap().1.split_once("</script>").unwrap().0;
    let data: Value = serde_json::from_str(data).unwrap();
    assert!(data["profile"]["ops"].as_array().unwrap().iter().any(|op| op["op"] == HOSTILE_NAME));
    assert!(!page.contains("://"));
}
