//! Shapes: `f32[2,3]{1,0}`, and tuples of them.

use super::scanner::{Result, Scanner};
use crate::{
    messages::{Layout, Opaque, Shape},
    shape::{TUPLE, element_named},
};

/// As deep as a proto's messages may nest.
const MOST_TUPLE_DEPTH: usize = 100;
/// More than any tensor may have. That limit is checked later, with a way out.
const MOST_RANK: usize = 1000;

impl Scanner<'_> {
    pub fn is_at_shape(&self) -> bool {
        self.peek() == Some(b'(') || self.rest().get(self.run(b"").len()) == Some(&b'[')
    }

    pub fn shape(&mut self) -> Result<Shape> {
        self.shape_within(0)
    }

    fn shape_within(&mut self, tuples: usize) -> Result<Shape> {
        if self.peek() == Some(b'(') {
            if tuples == MOST_TUPLE_DEPTH {
                return Err(self.error(format!("tuples nest more than {MOST_TUPLE_DEPTH} deep, which is the limit")));
            }
            let members = self.list("(", ")", |scanner| scanner.shape_within(tuples + 1))?;
            return Ok(Shape { element_type: TUPLE, members, ..Shape::default() });
        }
        let element_type = self.token("a shape whose element type Floe knows", b"", element_named)?;
        let extents = self.list("[", "]", |scanner| {
            let is_bounded = scanner.eat("<=");
            Ok(if scanner.eat("?") { (0, true) } else { (scanner.extent()?, is_bounded) })
        })?;
        if extents.len() > MOST_RANK {
            return Err(self.error(format!("a shape has {} dimensions, which is past the limit", extents.len())));
        }
        let (dimensions, is_dynamic) = extents.into_iter().unzip();
        Ok(Shape { element_type, dimensions, is_dynamic, layout: self.layout()?, members: Vec::new() })
    }

    fn extent(&mut self) -> Result<i64> {
        self.token("the size of a dimension", b"", |digits| digits.parse().ok())
    }

    /// After a space, a brace opens a computation or a constant's elements.
    fn layout(&mut self) -> Result<Layout> {
        let mut layout = Layout::default();
        let opens_layout = matches!(self.rest(), [b'{', b'0'..=b'9' | b':' | b'}', ..]);
        if !self.is_joined() || !opens_layout {
            return Ok(layout);
        }
        self.expect("{")?;
        while !matches!(self.peek(), Some(b':' | b'}')) {
            layout.minor_to_major.push(self.integer()?);
            self.eat(",");
        }
        // How a device stores the array. Only its tiles give the bytes another meaning.
        if self.eat(":") {
            while self.peek() != Some(b'}') {
                if self.token("a part of a layout", b"#*", Some)? == "T" {
                    layout.tiles.push(Opaque {});
                }
                while self.peek() == Some(b'(') {
                    self.group()?;
                }
            }
        }
        self.expect("}").map(|()| layout)
    }
}
