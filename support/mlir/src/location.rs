//! Source locations: MLIR's, as indices for plain-data models, and as owned data for messages.

use std::{fmt, ops::Index};

use indexmap::IndexSet;
use mlir_sys::*;
use rustc_hash::FxBuildHasher;

use crate::{
    Attribute, Context, Error,
    glue::{ffi, handle, str_from_raw, string_ref},
};

handle!(Location(MlirLocation), mlirLocationPrint);

/// A place in a file. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// What a location tells a person. It owns its data, and so outlives the context.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub position: Option<Position>,
    /// The framework's name for the op, such as `jit(f)/dot_general`.
    pub name: Option<String>,
}

impl<'c> Location<'c> {
    pub fn unknown(context: Context<'c>) -> Self {
        ffi!(Self::from_raw(mlirLocationUnknownGet(context.0)))
    }

    pub fn from_place(context: Context<'c>, place: &Place) -> Self {
        let position = place.position.as_ref().map_or(Self::unknown(context), |Position { file, line, column }| {
            ffi!(Self::from_raw(mlirLocationFileLineColGet(context.0, string_ref(file), *line, *column)))
        });
        let named = |name| ffi!(Self::from_raw(mlirLocationNameGet(context.0, string_ref(name), position.0)));
        place.name.as_ref().map_or(position, named)
    }

    /// The location of something made from all of `locations`.
    pub fn fused(context: Context<'c>, locations: &[Self]) -> Self {
        let count = locations.len() as isize;
        ffi!(Self::from_raw(mlirLocationFusedGet(context.0, count, locations.as_ptr().cast(), mlirAttributeGetNull())))
    }

    /// The location of a copy of some code, in which the second of each pair stands for the first.
    pub fn with_substitutions(self, pairs: &[[Self; 2]]) -> Self {
        let as_attribute = |location: &Self| ffi!(Attribute::from_raw(mlirLocationGetAttribute(location.0)));
        let list = Attribute::array(self.context(), &Vec::from_iter(pairs.as_flattened().iter().map(as_attribute)));
        ffi!(Self::from_raw(mlirLocationFusedGet(self.context().0, 1, &raw const self.0, list.0)))
    }

    /// The pairs that [`Self::with_substitutions`] has given it.
    pub fn substitutions(self) -> Vec<[Self; 2]> {
        let metadata = ffi!(mlirLocationIsAFused(self.0).then(|| mlirLocationFusedGetMetadata(self.0)));
        let list = metadata.and_then(|raw| ffi!(Attribute::try_from_raw(raw))?.as_array());
        let as_location = |attribute: Attribute| {
            ffi!(mlirAttributeIsALocation(attribute.0).then(|| Self::from_raw(mlirLocationFromAttribute(attribute.0))))
        };
        let locations = Vec::from_iter(list.into_iter().flatten().filter_map(as_location));
        locations.as_chunks().0.to_vec()
    }

    /// The location of this code once it is inlined at `caller`.
    pub fn called_from(self, caller: Self) -> Self {
        ffi!(Self::from_raw(mlirLocationCallSiteGet(self.0, caller.0)))
    }

    pub fn context(self) -> Context<'c> {
        ffi!(Context::from_raw(mlirLocationGetContext(self.0)))
    }

    /// The first position and the first name in this location, looking at callees before their callers.
    ///
    /// JAX names the ops of a function relative to it. Once it is inlined, the paths of the calls come first.
    pub fn place(self) -> Place {
        let Place { position, name } = self.first_place();
        let frames = self.frames();
        let paths = frames[1..].iter().filter_map(|call| call.own_name()).filter(|name| name.contains('/'));
        let within = |name: String, path: String| if name.starts_with(&path) { name } else { format!("{path}/{name}") };
        Place { position, name: name.map(|name| paths.fold(name, within)) }
    }

    /// This location and the calls that it was inlined at, innermost first.
    fn frames(self) -> Vec<Self> {
        let mut frames = Vec::new();
        let mut pending = vec![self];
        while let Some(location) = pending.pop() {
            if ffi!(mlirLocationIsACallSite(location.0)) {
                pending.extend(location.children().into_iter().rev());
            } else {
                frames.push(location);
            }
        }
        frames
    }

    fn first_place(self) -> Place {
        let mut place = Place::default();
        let mut pending = vec![self];
        while let Some(location) = pending.pop()
            && place.position.is_none()
        {
            place.position = location.own_position();
            place.name = place.name.or_else(|| location.own_name());
            pending.extend(location.children().into_iter().rev());
        }
        place
    }

    pub fn error(self, message: impl fmt::Display) -> Error {
        Error::new(self, message)
    }

    fn own_position(self) -> Option<Position> {
        ffi!(mlirLocationIsAFileLineColRange(self.0).then(|| Position {
            file: str_from_raw(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(self.0))).to_owned(),
            line: mlirLocationFileLineColRangeGetStartLine(self.0) as u32,
            column: mlirLocationFileLineColRangeGetStartColumn(self.0) as u32,
        }))
    }

    fn own_name(self) -> Option<String> {
        let name = || ffi!(str_from_raw(mlirIdentifierStr(mlirLocationNameGetName(self.0)))).to_owned();
        ffi!(mlirLocationIsAName(self.0)).then(name)
    }

    fn children(self) -> Vec<Self> {
        let children = if ffi!(mlirLocationIsAName(self.0)) {
            vec![ffi!(mlirLocationNameGetChildLoc(self.0))]
        } else if ffi!(mlirLocationIsACallSite(self.0)) {
            ffi!(vec![mlirLocationCallSiteGetCallee(self.0), mlirLocationCallSiteGetCaller(self.0)])
        } else if ffi!(mlirLocationIsAFused(self.0)) {
            let mut parts = vec![self.0; ffi!(mlirLocationFusedGetNumLocations(self.0)) as usize];
            ffi!(mlirLocationFusedGetLocations(self.0, parts.as_mut_ptr()));
            parts
        } else {
            Vec::new()
        };
        children.into_iter().map(|raw| ffi!(Self::from_raw(raw))).collect()
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.position, &self.name) {
            (Some(position), Some(name)) => write!(f, "{position} ({name})"),
            (Some(position), None) => write!(f, "{position}"),
            (None, name) => f.write_str(name.as_deref().unwrap_or("an unknown location")),
        }
    }
}

/// A location in a plain-data model: an index into [`Locations`]. The default is the unknown location.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LocId(u32);

impl LocId {
    pub const UNKNOWN: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Numbers locations in the order in which they are first seen. `locations[id]` gives one back.
#[derive(Clone)]
pub struct Locations<'c>(IndexSet<Location<'c>, FxBuildHasher>);

impl<'c> Locations<'c> {
    pub fn new(context: Context<'c>) -> Self {
        Self([Location::unknown(context)].into_iter().collect())
    }

    pub fn intern(&mut self, location: Location<'c>) -> LocId {
        LocId(self.0.insert_full(location).0 as u32)
    }
}

impl<'c> Index<LocId> for Locations<'c> {
    type Output = Location<'c>;

    fn index(&self, id: LocId) -> &Location<'c> {
        &self.0[id.index()]
    }
}
