//! The readers of attributes and locations, on the cases where MLIR's own accessors mislead.

use floe_mlir::{
    AffineMap, Attribute, Context, Dense, FloatKind, Linear, LocId, Locations, Module, OwnedContext, Registry, Type,
};

fn owned() -> OwnedContext {
    OwnedContext::new(&Registry { dialects: &[], passes: &[] })
}

fn parse<'c>(context: Context<'c>, text: &str) -> Attribute<'c> {
    Attribute::parse(context, text).unwrap()
}

#[test]
fn integers_extend_by_their_signedness() {
    let owned = owned();
    for (text, value) in [("200 : ui8", 200), ("200 : i8", -56), ("-3 : si8", -3), ("true", 1), ("-7 : index", -7)] {
        assert_eq!(parse(owned.context(), text).as_int(), Some(value), "{text}");
    }
    assert_eq!(parse(owned.context(), "1.0 : f32").as_int(), None);
    assert_eq!(parse(owned.context(), "1 : i128").as_int(), None);
}

#[test]
fn an_empty_string_is_readable() {
    assert_eq!(parse(owned().context(), "\"\"").as_str(), Some(""));
}

#[test]
fn bits_survive_exactly() {
    let owned = owned();
    let context = owned.context();
    let signalling_nan = (Type::float(context, FloatKind::F32), 0x7F80_0001);
    let minus_zero = (Type::float(context, FloatKind::BF16), 0x8000);
    for (ty, bits) in [signalling_nan, minus_zero, (Type::integer(context, 1), 1), (Type::integer(context, 64), !0)] {
        assert_eq!(Attribute::from_bits(ty, bits).as_bits(), Some(bits), "{ty}");
    }
}

#[test]
fn dense_bytes_are_unpacked_and_expanded() {
    let owned = owned();
    let cases: [(&str, &[u8]); 5] = [
        ("dense<[1, 0, 0, 1, 1, 0, 1, 0, 1]> : tensor<9xi1>", &[1, 0, 0, 1, 1, 0, 1, 0, 1]),
        ("dense<true> : tensor<9xi1>", &[1; 9]),
        ("dense<1.0> : tensor<2xbf16>", &[0x80, 0x3F, 0x80, 0x3F]),
        ("dense<[-1, 2]> : tensor<2xi16>", &[0xFF, 0xFF, 2, 0]),
        ("dense<> : tensor<0xf32>", &[]),
    ];
    for (text, bytes) in cases {
        let dense = parse(owned.context(), text).as_dense().unwrap();
        assert_eq!(dense.bytes(), bytes, "{text}");
        assert_eq!(Dense::new(dense.ty(), bytes), dense, "{text}");
    }
}

#[test]
fn lists_of_integers_are_read_in_every_spelling() {
    let owned = owned();
    for text in ["array<i64: -1, 2>", "array<i32: -1, 2>", "[-1, 2]", "dense<[-1, 2]> : tensor<2xi8>"] {
        assert_eq!(parse(owned.context(), text).as_ints(), Some(vec![-1, 2]), "{text}");
    }
    assert_eq!(parse(owned.context(), "dense<255> : tensor<1xui8>").as_ints(), Some(vec![255]));
}

#[test]
fn only_linear_maps_are_read() {
    let owned = owned();
    let read = |text| parse(owned.context(), text).as_affine_map().unwrap().linear_results();
    let linear = vec![Linear { coefficients: vec![2, -6], constant: 5 }];
    assert_eq!(read("affine_map<(i)[j] -> ((i - j * 3) * 2 + 5)>"), Some(linear.clone()));
    assert_eq!(AffineMap::new(owned.context(), 2, &linear).linear_results(), Some(linear));
    assert_eq!(read("affine_map<(i) -> (i mod 2)>"), None);
    assert_eq!(read("affine_map<(i)[j] -> (i * j)>"), None);
}

#[test]
fn a_place_is_the_outer_name_and_the_innermost_frame() {
    let owned = owned();
    let text = r#"module {} loc("jit(f)/add"(callsite("g"("model.py":3:4) at "f"("model.py":9:1))))"#;
    let module = Module::parse(&owned, text, "f.mlir").unwrap();
    let mut locations = Locations::new(owned.context());
    let id = locations.intern(module.op().location());
    assert_eq!(locations.intern(module.op().location()), id);
    assert_eq!(locations[id].place().to_string(), "model.py:3:4 (jit(f)/add)");
    assert_eq!(locations[LocId::UNKNOWN].place().position, None);
}
