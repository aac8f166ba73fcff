//! Protos that no framework writes. Those that JAX writes are run in `test/e2e`.

use floe_import::{Fault, SourceLine};
use prost::Message;

use crate::{import, is_proto, messages::*};

fn array(dimensions: &[i64]) -> Shape {
    Shape { element_type: 6, dimensions: dimensions.to_vec(), ..Shape::default() }
}

fn instruction(id: i64, opcode: &str, operand_ids: &[i64]) -> Instruction {
    let (name, opcode, operand_ids) = (format!("{opcode}.{id}"), opcode.to_owned(), operand_ids.to_vec());
    Instruction { id, name, opcode, operand_ids, shape: array(&[2, 3]), ..Instruction::default() }
}

/// A module whose entry takes a parameter with the id 1, and gives the last of `instructions`.
fn module(instructions: impl IntoIterator<Item = Instruction>) -> Module {
    let instructions: Vec<_> = [instruction(1, "parameter", &[])].into_iter().chain(instructions).collect();
    let root_id = instructions[instructions.len() - 1].id;
    let entry = Computation { name: "entry".into(), instructions, id: 9, root_id };
    Module { entry_name: "entry".into(), entry_id: 9, computations: vec![entry], ..Module::default() }
}

fn text(module: &Module) -> String {
    import(&module.encode_to_vec()).unwrap()
}

fn faults(module: &Module) -> Vec<Fault> {
    import(&module.encode_to_vec()).unwrap_err()
}

fn constant(shape: Shape, u8s: &[u8]) -> Instruction {
    let literal = Literal { shape, u8s: u8s.to_vec(), ..Literal::default() };
    Instruction { literal: Some(literal.into()), ..instruction(2, "constant", &[]) }
}

#[test]
fn a_constant_is_read_in_the_order_of_its_layout() {
    let column_major = Shape { layout: Layout { minor_to_major: vec![0, 1], tiles: vec![] }, ..array(&[2, 3]) };
    assert!(text(&module([constant(column_major, &[1, 4, 2, 5, 3, 6])])).contains("0x010203040506"));
}

#[test]
fn envelopes_and_unknown_fields_of_the_module_change_nothing() {
    let plain = module([instruction(2, "add", &[1, 1])]);
    let mut bytes = plain.encode_to_vec();
    // Field 1000, which holds the integer 7.
    bytes.extend([0xc0, 0x3e, 7]);
    for _ in 0..3 {
        assert!(is_proto(&bytes));
        assert_eq!(import(&bytes), Ok(text(&plain)));
        bytes = Envelope { contents: bytes, beside: vec![] }.encode_to_vec();
    }
}

#[test]
fn text_that_starts_with_a_newline_is_no_proto() {
    assert!(!is_proto("\n\t// \u{e9}\r\nmodule {}".as_bytes()));
}

#[test]
fn a_cut_never_gives_another_program() {
    let whole = module([instruction(2, "negate", &[1]), instruction(3, "add", &[1, 2])]);
    let bytes = whole.encode_to_vec();
    for length in 0..bytes.len() {
        match import(&bytes[..length]) {
            Ok(imported) => assert_eq!(imported, text(&whole)),
            Err(faults) => assert!(faults[0].message.contains("cut short"), "{faults:?}"),
        }
    }
}

#[test]
fn each_kind_of_damage_is_named() {
    let odd_layout = Shape { layout: Layout { minor_to_major: vec![1, 1], tiles: vec![] }, ..array(&[2, 3]) };
    let cases = [
        (instruction(2, "add", &[1, 2]), "no earlier instruction has the id 2"),
        (instruction(1, "add", &[1, 1]), "two instructions have the id 1"),
        (instruction(2, "parameter", &[]), "do not count from 0"),
        (instruction(2, "get-tuple-element", &[1]), "a tuple of 0 has no member 0"),
        (instruction(2, "tuple", &[1, 1]), "says that it gives (tensor<2x3xui8>)"),
        (instruction(2, "compare", &[1, 1]), "\"\" is no comparison direction"),
        (Instruction { callee_ids: vec![4], ..instruction(2, "call", &[1]) }, "no computation has the id 4"),
        (Instruction { shape: array(&[-2]), ..instruction(2, "abs", &[1]) }, "a dimension has the size -2"),
        (constant(array(&[2, 3]), &[0; 5]), "holds 5 bytes, not 6"),
        (constant(array(&[1 << 62, 1 << 62]), &[]), "holds 0 bytes"),
        (constant(odd_layout, &[0; 6]), "[1, 1] is no layout of 2 dimensions"),
    ];
    for (damaged, expected) in cases {
        let faults = faults(&module([damaged]));
        assert!(faults[0].message.contains(expected), "{faults:?}");
    }
}

#[test]
fn one_run_reports_every_unsupported_op_at_its_line() {
    let metadata = Metadata { op_name: "model/sum".into(), file: "model.py".into(), line: 7, ..Metadata::default() };
    let refused = Instruction { metadata, ..instruction(2, "outfeed", &[1]) };
    let faults = faults(&module([refused, instruction(3, "abs", &[2]), instruction(4, "teleport", &[3])]));
    let origins: Vec<_> = faults.into_iter().map(|fault| (fault.origin.name.unwrap(), fault.origin.line)).collect();
    let line = SourceLine { file: "model.py".into(), line: 7, column: 0 };
    assert_eq!(origins, [("model/sum".into(), Some(line)), ("teleport.4".into(), None)]);
}

#[test]
fn a_name_cannot_break_out_of_its_quotes() {
    let named = Instruction { name: "a\")\n\\".into(), ..instruction(2, "abs", &[1]) };
    assert!(text(&module([named])).contains(r#"loc("a\22)\0A\5C")"#));
}

#[test]
fn a_computation_that_calls_itself_is_written_once() {
    let recursive = Instruction { callee_ids: vec![9, 9], ..instruction(2, "while", &[1]) };
    assert_eq!(text(&module([recursive])).matches("func.func private").count(), 1);
}

/// A field that holds a message.
fn field(number: usize, contents: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encode_length_delimiter(number << 3 | 2, &mut bytes).unwrap();
    prost::encode_length_delimiter(contents.len(), &mut bytes).unwrap();
    [&bytes, contents].concat()
}

/// Imports a module whose one instruction ends with more fields.
fn import_with(fields: &[u8]) -> Result<String, Vec<Fault>> {
    let mut module = module([]);
    let mut entry = module.computations.remove(0);
    let parameter = [entry.instructions.remove(0).encode_to_vec(), fields.to_vec()].concat();
    let entry = [entry.encode_to_vec(), field(2, &parameter)].concat();
    import(&[module.encode_to_vec(), field(3, &entry)].concat())
}

#[test]
fn an_unknown_field_is_refused_where_it_could_change_a_result() {
    let unknown = field(1000, b"new");
    let cases = [
        (unknown.clone(), "number 1000 of `HloInstructionProto`"),
        (field(101, &field(1, &[8, 2])), "number 101 of `HloInstructionProto`"),
        (field(30, &unknown), "number 1000 of `DotDimensionNumbers`"),
        (field(15, &field(1, &unknown)), "number 1000 of `WindowDimension`"),
        (field(3, &field(5, &unknown)), "number 1000 of `LayoutProto`"),
    ];
    for (fields, expected) in cases {
        let faults = import_with(&fields).unwrap_err();
        assert!(faults[0].message.contains(expected), "{faults:?}");
        assert_eq!(faults[0].origin.name.as_deref(), Some("parameter.1"));
    }
    // In the metadata, in a sharding, and empty.
    for fields in [field(7, &unknown), field(40, &unknown), field(1000, &[])] {
        assert_eq!(import_with(&fields), import_with(&[]));
    }
}

#[test]
fn a_comparison_has_the_order_that_either_field_gives() {
    let compare = |element_type, order: &str, ty: &str| {
        let mut module = module([Instruction {
            comparison_direction: "LT".into(),
            comparison_order: order.into(),
            comparison_type: ty.into(),
            ..instruction(2, "compare", &[1, 1])
        }]);
        module.computations[0].instructions[0].shape.element_type = element_type;
        import(&module.encode_to_vec())
    };
    let (float, integer) = (11, 4);
    assert!(compare(float, "TOTAL", "").unwrap().contains("TOTALORDER"));
    assert!(compare(float, "", "TOTALORDER").unwrap().contains("TOTALORDER"));
    assert!(compare(float, "WEAK", "").unwrap().contains("WEAKORDER"));
    assert!(!compare(float, "PARTIAL", "").unwrap().contains("compare_type"));
    assert!(!compare(integer, "TOTAL", "").unwrap().contains("compare_type"));
    assert!(compare(float, "SIDEWAYS", "").is_err());
}

#[test]
fn every_sign_of_several_devices_reaches_the_module() {
    let plain = module([instruction(2, "abs", &[1])]);
    let head = |file: Vec<u8>| import(&file).unwrap().lines().next().unwrap().to_owned();
    let tiled = Sharding { tiles: vec![2, 4], ..Sharding::default() };
    let annotated =
        |sharding: Sharding| module([Instruction { sharding: Some(sharding.into()), ..instruction(2, "abs", &[1]) }]);
    let device_assignment = DeviceAssignment { replicas: 1, partitions: 8 };
    let beside = Config { replicas: 8, partitions: 0 }.encode_to_vec();
    for (file, attributes) in [
        (plain.encode_to_vec(), ""),
        (
            Module { device_assignment: DeviceAssignment { replicas: 2, partitions: 1 }, ..plain.clone() }
                .encode_to_vec(),
            "",
        ),
        (Module { device_assignment, ..plain.clone() }.encode_to_vec(), "mhlo.num_partitions = 8"),
        (Module { output_sharding: Some(tiled.clone()), ..plain.clone() }.encode_to_vec(), "mhlo.num_partitions = 8"),
        (Envelope { contents: plain.encode_to_vec(), beside }.encode_to_vec(), "mhlo.num_replicas = 8"),
        (annotated(tiled).encode_to_vec(), "mhlo.num_partitions = 8, floe.sharded"),
        (
            annotated(Sharding { kind: 4, ..Sharding::default() }).encode_to_vec(),
            "mhlo.num_partitions = 2, floe.sharded",
        ),
    ] {
        assert_eq!(head(file), format!("module attributes {{{attributes}}} {{"));
    }
}

#[test]
fn the_three_forms_of_groups_keep_the_order_of_their_devices() {
    let plain = instruction(2, "all-reduce", &[1]);
    let grid = DeviceGrid { groups: 2, group_size: 2, sizes: vec![2, 2], permutation: vec![1, 0] };
    let axes = ["x", "y"].map(|name| MeshAxis { name: name.into(), size: 2 }).into();
    let mesh = MeshGroups {
        mesh: Mesh { axes, order: vec![0, 2, 1, 3] },
        axes: vec![AxisReference { position: 1, factor: None }],
    };
    let listed = [[0, 2], [1, 3]].map(|group| ReplicaGroup { replicas: group.into() });
    for collective in [
        Instruction { replica_groups: listed.into(), ..plain.clone() },
        Instruction { device_grid: Some(grid), ..plain.clone() },
        Instruction { device_mesh: Some(mesh), ..plain },
    ] {
        assert!(text(&module([collective])).contains("replica_groups = dense<[[0, 2], [1, 3]]>"));
    }
}
