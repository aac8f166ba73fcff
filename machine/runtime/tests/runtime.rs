//! Buffers, donation and the account of HBM, on a program that copies one half of a tensor over the other.

use std::sync::Arc;

use floe_executable::{Constant, Core, Executable, Operand, Step, Tensor};
use floe_isa::{DType, DgeMode, DmaCopy, Pattern, Space, Target};
use floe_runtime::{Argument, Buffer, Deleted, Device, Launch, Loaded, OutOfHbm, Program, Trace};
use floe_tensors::TensorType;

const SIZE: u64 = 64;

fn tensor(name: &str, address: u64) -> Tensor {
    Tensor { name: name.into(), element: DType::U8.into(), shape: vec![SIZE], complex: false, address }
}

/// It has an input at 0, a constant of sevens after it, and as much again. Each copy is `(to, from, bytes)`.
fn program(output: u64, copies: &[(u64, u64, u32)]) -> Arc<Program> {
    let mut core = Core::default();
    for &(to, from, bytes) in copies {
        let at = |address| Operand::new(Space::Hbm, address, Pattern::row_major(DType::U8, &[1, bytes]));
        core.push(Step::new(DmaCopy::new(at(to), at(from)).dge_mode(DgeMode::None)));
    }
    let executable = Executable {
        target: "trn1".into(),
        hbm_bytes: 3 * SIZE,
        inputs: vec![tensor("input0", 0)],
        outputs: vec![tensor("output0", output)],
        constants: vec![Constant { address: SIZE, data: [7; SIZE as usize].into() }],
        cores: vec![core],
        ..Executable::default()
    };
    Program::new("copy".into(), executable.into()).unwrap()
}

/// Its output takes the place of its input, whose second half becomes sevens.
fn in_place(device: &Device) -> Loaded {
    program(0, &[(32, SIZE, 32)]).load(device).unwrap()
}

fn device(capacity: u64) -> Device {
    Device::with_capacity(0, Target::named("trn1").unwrap(), capacity)
}

fn ones(device: &Device) -> Buffer {
    Buffer::new(device, TensorType::new(DType::U8.into(), vec![SIZE], false), || Ok(vec![1; SIZE as usize])).unwrap()
}

fn run(loaded: &Loaded, argument: Argument) -> anyhow::Result<Buffer> {
    Ok(loaded.run(vec![argument], Launch::default())?.outputs.remove(0))
}

fn ones_then_sevens() -> Vec<u8> {
    [[1; 32], [7; 32]].concat()
}

#[test]
fn a_donated_buffer_becomes_the_output_and_is_then_invalid() {
    let device = device(3 * SIZE);
    let (loaded, input) = (in_place(&device), ones(&device));
    let address = input.contents().unwrap().as_ptr();
    let output = run(&loaded, Argument::Donated(&input)).unwrap();
    assert_eq!(output.contents().unwrap().as_ptr(), address);
    assert_eq!(device.usage().in_use, 2 * SIZE);
    assert_eq!(output.into_bytes().unwrap(), ones_then_sevens());
    assert!(run(&loaded, Argument::Kept(&input)).is_err_and(|error| error.is::<Deleted>()));
    drop(loaded);
    assert_eq!((device.usage().in_use, device.usage().peak), (0, 3 * SIZE));
}

#[test]
fn what_anything_else_may_read_is_never_overwritten() {
    let device = device(1 << 20);
    let (loaded, input) = (in_place(&device), ones(&device));
    let reader = input.contents().unwrap();
    for argument in [Argument::Kept(&input), Argument::Host(reader[..].into()), Argument::Donated(&input)] {
        assert_eq!(run(&loaded, argument).unwrap().into_bytes().unwrap(), ones_then_sevens());
        assert_eq!(reader[..], [1; SIZE as usize]);
    }
}

#[test]
fn an_access_and_an_output_may_straddle_tensors() {
    let device = device(1 << 20);
    for (output, copies) in [(2 * SIZE, &[(2 * SIZE, 32, 64)][..]), (32, &[])] {
        let loaded = program(output, copies).load(&device).unwrap();
        assert_eq!(run(&loaded, Argument::Kept(&ones(&device))).unwrap().into_bytes().unwrap(), ones_then_sevens());
    }
}

#[test]
fn a_run_without_room_lists_what_is_live_and_keeps_its_donation() {
    let device = device(3 * SIZE);
    let (loaded, inputs) = (in_place(&device), [ones(&device), ones(&device)]);
    let Err(error) = run(&loaded, Argument::Donated(&inputs[0])) else { panic!("there is no room for its scratch") };
    let expected = "device 0 is out of HBM: it needs 64 B for a run of `copy`, and 192 B of 192 B is in use
     128 B  2 x u8[64] from the host
      64 B  1 x the constants of `copy`";
    assert!(error.is::<OutOfHbm>());
    assert_eq!(error.to_string(), expected);

    inputs[1].delete();
    assert!(run(&loaded, Argument::Donated(&inputs[0])).is_ok());
}

#[test]
fn a_buffer_must_be_copied_to_the_device_that_runs() {
    let (here, there) = (device(1 << 20), Device::new(1, Target::named("trn1").unwrap()));
    let (loaded, input) = (in_place(&here), ones(&there));
    let Err(error) = run(&loaded, Argument::Kept(&input)) else { panic!("the buffer is elsewhere") };
    assert_eq!(error.to_string(), "`input0` is on device 1, but the program is on device 0");
    assert!(run(&loaded, Argument::Kept(&input.copy_to(&here).unwrap())).is_ok());
}

#[test]
fn a_trace_sums_the_runs_of_each_program() {
    let (once, twice, mut trace) = (program(0, &[]), program(0, &[]), Trace::default());
    [(&once, 1000.0), (&twice, 2000.0), (&twice, 3000.0)].iter().for_each(|(program, ns)| trace.record(program, *ns));
    let sums: Vec<_> = trace.by_program().iter().map(|calls| (calls.count, calls.latency_ns)).collect();
    assert_eq!(sums, [(2, 5000.0), (1, 1000.0)]);
    assert!(format!("{trace:.1}").ends_with("1 other"));
}
