//! From a penguin op to a kernel.

use floe_isa::DType;
use floe_mlir::{Attribute, Block, Op, Result, Value};
use floe_penguin::plan::{BLOCKS, DMA_SUMS, DMA_TRANSPOSES, LANES, ORDER, SHARD};
use floe_penguin::{AnyOp, Index, NestOp, ReduceOp, SLOW, ScanOp, UpdateOp};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Names, dtype_of, unreshaped};
use crate::emit::Scan;
use crate::kernel::{
    Address, Axes, Axis, BOOL, Expr, Graph, Kernel, Linear, NodeId, Nodes, Operator, Reduction, Source, Store,
};
use crate::plan::{Plan, Shard};

/// A kernel with the axes that its op has.
pub struct Reading<'c> {
    pub kernel: Kernel,
    /// Each op that has axes, the outermost first.
    loops: Vec<(Op<'c>, Axes)>,
}

impl Reading<'_> {
    /// The plan that the op carries, if it has one.
    pub fn plan(&self) -> Result<Option<Plan>> {
        let (top, axes) = &self.loops[0];
        if !BLOCKS.is_on(*top) {
            return Ok(None);
        }
        // An inner op without blocks has its axes whole.
        let mut blocks = self.kernel.graph.extents.clone();
        for (op, own) in &self.loops {
            for (axis, size) in own.iter().zip(BLOCKS.read(*op)?.unwrap_or_default()) {
                blocks[axis.index()] = size;
            }
        }
        let order = match ORDER.read(*top)? {
            Some(positions) => positions.into_iter().map(|position| axes[position]).collect(),
            None => axes.clone(),
        };
        Ok(Some(Plan {
            lanes: LANES.read(*top)?.map(|position| axes[position]),
            order,
            blocks,
            shard: SHARD.read(*top)?.map(|shard| Shard { axis: axes[shard.axis], cut: shard.cut }),
            dma_transposes: DMA_TRANSPOSES.is_on(*top),
            dma_sums: DMA_SUMS.read(*top)?.unwrap_or(0),
        }))
    }
}

impl<'c> Names<'c> {
    /// `None` unless `op` is a nest or an update whose types and operators the engines have.
    pub fn read(&mut self, op: Op<'c>) -> Option<Reading<'c>> {
        let mut reader = Reader::new(self, op)?;
        let (axes, results, store) = match AnyOp::cast(op)? {
            AnyOp::Nest(_) => {
                let (axes, results) = reader.body(op)?;
                (axes, results, None)
            }
            AnyOp::Update(update) => reader.update(update)?,
            _ => return None,
        };
        reader.graph.here = reader.names.locations.intern(op.location());
        Some(Reading { kernel: Kernel { graph: reader.graph, axes, results, store }, loops: reader.loops })
    }

    /// The canonical kernel of an op that the middle end may rewrite. A plan names the axes of the op as it stands, so
    /// an op with any part of one is left alone.
    pub fn rewritable(&mut self, op: Op<'c>) -> Option<Kernel> {
        if floe_penguin::plan::has_any_part(op) {
            return None;
        }
        Some(self.read(op)?.kernel.canonical())
    }

    pub fn has_engine_combiner(&mut self, scan: ScanOp<'c>) -> bool {
        Reader::new(self, *scan).and_then(|mut reader| reader.combiner(scan.combiner().block())).is_some()
    }

    /// `None` unless `op` is a scan that one instruction can carry along a row.
    pub fn read_scan(&mut self, op: Op<'c>) -> Option<Scan> {
        let scan = ScanOp::cast(op).filter(|_| op.operand_count() == 1 && op.result(0).ty().element_count() > 0)?;
        let mut reader = Reader::new(self, op)?;
        let combined = reader.combiner(scan.combiner().block())?;
        let (ty, dimension) = (op.result(0).ty(), scan.dimension() as usize);
        let shape = ty.shape();
        Some(Scan {
            op: reader.graph.combining_operator(&combined)?.float_fold()?,
            dtype: dtype_of(ty.element())?,
            shape: [&shape[..dimension], &shape[dimension..=dimension], &shape[dimension + 1..]]
                .map(|part| part.iter().product()),
            reverse: scan.reverse(),
            location: reader.graph.here,
        })
    }
}

struct Reader<'a, 'c> {
    names: &'a mut Names<'c>,
    top: Op<'c>,
    graph: Graph<Operator>,
    nodes: FxHashMap<Value<'c>, NodeId>,
    loops: Vec<(Op<'c>, Axes)>,
}

impl<'a, 'c> Reader<'a, 'c> {
    fn new(names: &'a mut Names<'c>, top: Op<'c>) -> Option<Self> {
        let graph = Graph::new(names.locations.intern(top.location()));
        (!SLOW.is_on(top)).then(|| Self { names, top, graph, nodes: FxHashMap::default(), loops: Vec::new() })
    }

    fn bind(&mut self, op: Op<'c>) -> Option<Axes> {
        let mut bound = Axes::new();
        for axis in floe_penguin::axes(op) {
            if axis.extent == 0 || self.graph.extents.len() >= Axis::LIMIT / 2 {
                return None;
            }
            bound.push(self.graph.new_axis(axis.extent));
            self.nodes.insert(axis.value, self.graph.index(Linear::variable(*bound.last()?)));
        }
        self.loops.push((op, bound.clone()));
        Some(bound)
    }

    fn body(&mut self, op: Op<'c>) -> Option<(Axes, Nodes)> {
        Some((self.bind(op)?, self.all(op.body_block().terminator().operands())?))
    }

    fn update(&mut self, update: UpdateOp<'c>) -> Option<(Axes, Nodes, Option<Store>)> {
        let (axes, store) = (self.bind(*update)?, update.store());
        let results = self.all([store.value()])?;
        let address = self.address(&store.indices(), update.dest())?;
        let mask = self.all(store.mask())?.first().copied();
        let combined = match update.combiner().first_block() {
            Some(block) => Some(self.combiner(block)?[0]),
            None => None,
        };
        let filler = NestOp::defining(unreshaped(update.dest()))
            .and_then(|nest| nest.body_block().terminator().operands().exactly_one().ok());
        let background = filler
            .and_then(Value::as_constant)
            .and_then(|value| number(value, self.graph[results[0]].dtype))
            .map(f64::to_bits);
        Some((
            axes,
            results,
            Some(Store {
                address,
                mask,
                combined,
                unique: update.unique(),
                size: update.dest().ty().element_count(),
                background,
            }),
        ))
    }

    fn combiner(&mut self, block: Block<'c>) -> Option<Nodes> {
        for (position, argument) in block.arguments().enumerate() {
            self.nodes.insert(argument, self.graph.add(Expr::Argument(position), dtype_of(argument.ty())?));
        }
        let results = self.all(block.terminator().operands())?;
        let is_foreign = |expr: &Expr<_>| !matches!(expr, Expr::Argument(_) | Expr::Constant(_) | Expr::Apply(..));
        results.iter().all(|&result| !self.graph.any_under(result, |node| is_foreign(&node.expr))).then_some(results)
    }

    fn all(&mut self, values: impl IntoIterator<Item = Value<'c>>) -> Option<Nodes> {
        values.into_iter().map(|value| self.node(value)).collect()
    }

    fn node(&mut self, value: Value<'c>) -> Option<NodeId> {
        if !self.nodes.contains_key(&value) {
            let op = value.defining_op()?;
            let outer_location = std::mem::replace(&mut self.graph.here, self.names.locations.intern(op.location()));
            let results = crate::deep(|| self.results(op))?;
            self.graph.here = outer_location;
            self.nodes.extend(op.results().zip(results));
        }
        self.nodes.get(&value).copied()
    }

    fn results(&mut self, op: Op<'c>) -> Option<Nodes> {
        let one = |node| Nodes::from_slice(&[node]);
        match AnyOp::cast(op) {
            Some(AnyOp::Load(load)) => {
                self.load(load.tensor(), &load.indices(), dtype_of(load.result().ty())?).map(one)
            }
            Some(AnyOp::Nest(nest)) => self.local(nest).map(one),
            Some(AnyOp::Reduce(reduce)) => self.reduce(reduce),
            Some(_) => None,
            None => self.arithmetic(op).map(one),
        }
    }

    fn address(&mut self, indices: &[Index<'c>], tensor: Value<'c>) -> Option<Address> {
        let flat = Index::flatten(indices, &tensor.ty().shape());
        let terms: Vec<_> =
            flat.terms.iter().map(|&(value, stride)| Some((self.node(value)?, stride))).collect::<Option<_>>()?;
        Some(self.graph.address(Linear::constant(flat.constant), terms))
    }

    fn load(&mut self, tensor: Value<'c>, indices: &[Index<'c>], dtype: DType) -> Option<NodeId> {
        if let Some(splat) = tensor.as_constant().and_then(Attribute::as_dense).and_then(|dense| dense.splat_value()) {
            return self.constant(splat, dtype);
        }
        let address = self.address(indices, tensor)?;
        let is_local = tensor.defining_op().is_some_and(|op| op != self.top && self.top.contains(op));
        let source = match is_local {
            true if address.data.is_empty() => Source::Local(self.node(tensor)?),
            true => return None,
            false => Source::Tensor(self.names.tensor(tensor)),
        };
        Some(self.graph.add(Expr::Load(source, address), dtype))
    }

    fn local(&mut self, nest: NestOp<'c>) -> Option<NodeId> {
        let (axes, results) = self.body(*nest)?;
        let body = results.into_iter().exactly_one().ok()?;
        Some(self.graph.add(Expr::Local { axes, body }, self.graph[body].dtype))
    }

    fn reduce(&mut self, reduce: ReduceOp<'c>) -> Option<Nodes> {
        let inits = self.all(reduce.inits())?;
        let (axes, bodies) = self.body(*reduce)?;
        let combined = self.combiner(reduce.combiner().block())?;
        Some(self.graph.reduce(Reduction { axes, inits, bodies, combined }))
    }

    fn constant(&mut self, value: Attribute<'c>, dtype: DType) -> Option<NodeId> {
        Some(self.graph.constant(number(value, dtype)?, dtype))
    }

    fn arithmetic(&mut self, op: Op<'c>) -> Option<NodeId> {
        let dtype = dtype_of(op.results().exactly_one().ok()?.ty())?;
        if let Some(value) = op.result(0).as_constant() {
            return self.constant(value, dtype);
        }
        let operands = self.all(op.operands())?;
        let from = self.graph[*operands.first()?].dtype;
        let operator = match op.name() {
            "arith.index_cast" | "arith.index_castui" if from == dtype => return Some(operands[0]),
            "arith.index_cast" | "arith.index_castui" if from == DType::I32 => Operator::TruncI,
            "arith.index_cast" => Operator::ExtSI,
            "arith.index_castui" => Operator::ExtUI,
            _ if op.attribute("roundingmode").is_some() => return None,
            name => {
                Operator::named(name).or_else(|| Operator::comparison(name, op.attribute("predicate")?.as_int()?))?
            }
        };
        let takes_booleans = operands.iter().any(|&operand| self.graph[operand].dtype == BOOL);
        let gives_boolean = dtype == BOOL && operator.predicate().is_none();
        if (takes_booleans || gives_boolean) && !operator.suits_booleans() {
            return None;
        }
        Some(self.graph.apply_with(operator, &operands, dtype, self.names.fast_math.read(op)))
    }
}

/// Every integer is read as signed, even from the splat of an unsigned tensor.
fn number(value: Attribute<'_>, dtype: DType) -> Option<f64> {
    let spare = if dtype == BOOL { 0 } else { 64 - 8 * dtype.bytes() };
    value.as_float().or_else(|| Some((value.as_int()? << spare >> spare) as f64))
}
