//! From a penguin op to a kernel, or to the reason why the engines cannot compute it.

use floe_isa::DType;
use floe_mlir::{Attribute, Block, Op, Result, Value};
use floe_penguin::plan::{BLOCKS, DMA_SHARE, DMA_SUMS, DMA_TRANSPOSES, LANES, ORDER, SHARD, VECTOR_TRANSPOSES};
use floe_penguin::{AnyOp, Index, NestOp, RecurrenceOp, ReduceOp, SLOW, ScanOp, SortOp, UNIQUE_RUN, UpdateOp};
use itertools::{Itertools, izip};
use rustc_hash::FxHashMap;

use super::{ValueTable, dtype_of, unreshaped};
use crate::emit::Scan;
use crate::kernel::{
    Address, Axes, Axis, AxisSet, BOOL, Expr, Graph, Kernel, Linear, NodeId, Nodes, Operator, Reduction, Sort, Source,
    Store, sort_keys,
};
use crate::plan::{Plan, Shard};
use crate::reason::Fallback;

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
            vector_transposes: VECTOR_TRANSPOSES.is_on(*top),
            dma_transposes: DMA_TRANSPOSES.is_on(*top),
            dma_share: DMA_SHARE.read(*top)?.unwrap_or(0),
            dma_sums: DMA_SUMS.read(*top)?.unwrap_or(0),
        }))
    }
}

/// The axes of each result of `op` from the first on that lacks some.
fn summaries(op: Op<'_>, kernel: &Kernel) -> Result<Vec<AxisSet>, Fallback> {
    let whole = op.result(0).ty().shape();
    let results = op.results().map(|result| result.ty().shape()).zip(&kernel.results);
    let own_axes = |(shape, &node): (Vec<i64>, &NodeId)| {
        let own: AxisSet = izip!(&kernel.axes, shape, &whole).filter(|it| it.1 == *it.2).map(|it| *it.0).collect();
        kernel.graph[node].axes.within(own).then_some(own).ok_or(Fallback::SummaryVaries)
    };
    results.skip_while(|(shape, _)| *shape == whole).map(own_axes).collect()
}

impl<'c> ValueTable<'c> {
    /// The kernel of a nest or an update. No other op has one.
    pub fn read(&mut self, op: Op<'c>) -> Result<Reading<'c>, Fallback> {
        let mut reader = Reader::new(self, op)?;
        let (body, store) = match AnyOp::cast(op) {
            Some(AnyOp::Nest(_)) => (reader.body(op)?, None),
            Some(AnyOp::Update(update)) => {
                let (body, store) = reader.update(update)?;
                (body, Some(store))
            }
            Some(AnyOp::Scan(scan)) => {
                // A type or an operator that the engines lack is the more telling reason.
                reader.combiner(scan.combiner().block())?;
                return Err(Fallback::Scan);
            }
            Some(AnyOp::Sort(sort)) => return Err(self.read_sort(sort).err().unwrap_or(Fallback::Sort)),
            _ => return Err(Fallback::Operator(op.name().to_owned())),
        };
        reader.graph.here = reader.table.locations.intern(op.location());
        let mut kernel = Kernel::new(reader.graph, body.axes, body.results, store);
        kernel.summaries = summaries(op, &kernel)?;
        Ok(Reading { kernel, loops: reader.loops })
    }

    /// The canonical kernel of an op that the middle end may rewrite. A plan refers to the axes of the op as it stands,
    /// so an op with one is left alone.
    pub fn rewritable(&mut self, op: Op<'c>) -> Option<Kernel> {
        if !super::computes(op) || floe_penguin::plan::keep_if_whole(op) {
            return None;
        }
        Some(self.read(op).ok()?.kernel.canonical())
    }

    pub fn has_engine_combiner(&mut self, scan: ScanOp<'c>) -> bool {
        Reader::new(self, *scan).and_then(|mut reader| reader.combiner(scan.combiner().block())).is_ok()
    }

    pub fn read_sort(&mut self, sort: SortOp<'c>) -> Result<Sort, Fallback> {
        let shape = around(&sort.operand(0).ty().shape(), sort.dimension() as usize);
        if shape.contains(&0) {
            return Err(Fallback::EmptyAxis);
        } else if shape[1] > sort_keys::LONGEST_ROW {
            return Err(Fallback::LongSort);
        }
        // Unlike a tensor's elements, scalars have no sign.
        let firsts = sort.body_block().arguments().step_by(2);
        let dtypes: Vec<DType> = firsts.map(|element| dtype_of(element.ty())).try_collect()?;
        let inputs = sort.operands().map(|input| self.tensor(input)).zip(dtypes.iter().copied()).collect();
        let mut reader = Reader::new(self, *sort)?;
        let less = reader.combiner(sort.body_block())?[0];
        let keys = reader.graph.sort_keys(less, &dtypes).ok_or(Fallback::Comparator)?;
        Ok(Sort { graph: reader.graph, keys, inputs, shape })
    }

    /// The scan that `op` is, if one instruction can carry it along a row.
    pub fn read_scan(&mut self, op: Op<'c>) -> Option<Scan> {
        let scan = ScanOp::cast(op)?;
        let ty = op.result(0).ty();
        if op.operand_count() != 1 || ty.element_count() == 0 {
            return None;
        }
        let mut reader = Reader::new(self, op).ok()?;
        let combined = reader.combiner(scan.combiner().block()).ok()?;
        Some(Scan {
            op: reader.graph.combining_operator(&combined)?.float_fold()?,
            dtype: dtype_of(ty.element()).ok()?,
            shape: around(&ty.shape(), scan.dimension() as usize),
            reverse: scan.reverse(),
            location: reader.graph.here,
        })
    }
}

/// The elements of `shape` before `dimension`, along it, and after it.
fn around(shape: &[i64], dimension: usize) -> [i64; 3] {
    [shape[..dimension].iter().product(), shape[dimension], shape[dimension + 1..].iter().product()]
}

/// The axes that an op binds, and what it computes at each of their points.
struct Body {
    axes: Axes,
    results: Nodes,
}

struct Reader<'a, 'c> {
    table: &'a mut ValueTable<'c>,
    top: Op<'c>,
    graph: Graph<Operator>,
    nodes: FxHashMap<Value<'c>, NodeId>,
    loops: Vec<(Op<'c>, Axes)>,
}

impl<'a, 'c> Reader<'a, 'c> {
    fn new(table: &'a mut ValueTable<'c>, top: Op<'c>) -> Result<Self, Fallback> {
        if SLOW.is_on(top) {
            return Err(Fallback::Requested);
        }
        let graph = Graph::new(table.locations.intern(top.location()));
        Ok(Self { table, top, graph, nodes: FxHashMap::default(), loops: Vec::new() })
    }

    fn bind(&mut self, op: Op<'c>) -> Result<Axes, Fallback> {
        let mut bound = Axes::new();
        for axis in floe_penguin::axes(op) {
            if axis.extent == 0 {
                return Err(Fallback::EmptyAxis);
            }
            // The other half is for the axes that fusion and selection add.
            if self.graph.extents.len() >= Axis::LIMIT / 2 {
                return Err(Fallback::TooManyAxes);
            }
            let own = self.graph.new_axis(axis.extent);
            self.nodes.insert(axis.value, self.graph.index(Linear::variable(own)));
            bound.push(own);
        }
        self.loops.push((op, bound.clone()));
        Ok(bound)
    }

    fn body(&mut self, op: Op<'c>) -> Result<Body, Fallback> {
        let axes = self.bind(op)?;
        let results = self.all(op.body_block().terminator().operands())?;
        Ok(Body { axes, results })
    }

    fn update(&mut self, update: UpdateOp<'c>) -> Result<(Body, Store), Fallback> {
        let axes = self.bind(*update)?;
        let store = update.store();
        let results = self.all([store.value()])?;
        let address = self.address(&store.indices(), update.dest())?;
        let mask = self.all(store.mask())?.first().copied();
        let combined = match update.combiner().first_block() {
            // A combiner that keeps the update replaces, as none does.
            Some(block) => Some(self.combiner(block)?[0]).filter(|&it| self.graph[it].expr != Expr::Argument(1)),
            None => None,
        };
        let background = filling(update.dest(), self.graph[results[0]].dtype).map(f64::to_bits);
        let size = update.dest().ty().element_count();
        let unique_run = UNIQUE_RUN.read(*update).ok().flatten().unwrap_or(1);
        Ok((
            Body { axes, results },
            Store {
                address,
                mask,
                combined,
                unique: update.unique(),
                unique_run,
                size,
                background,
                offset_limit: None,
            },
        ))
    }

    fn combiner(&mut self, block: Block<'c>) -> Result<Nodes, Fallback> {
        for (position, argument) in block.arguments().enumerate() {
            self.nodes.insert(argument, self.graph.add(Expr::Argument(position), dtype_of(argument.ty())?));
        }
        let results = self.all(block.terminator().operands())?;
        let is_foreign = |expr: &Expr<_>| !matches!(expr, Expr::Argument(_) | Expr::Constant(_) | Expr::Apply(..));
        if results.iter().any(|&result| self.graph.any_under(result, |node| is_foreign(&node.expr))) {
            return Err(Fallback::CombinerReadsData);
        }
        Ok(results)
    }

    fn all(&mut self, values: impl IntoIterator<Item = Value<'c>>) -> Result<Nodes, Fallback> {
        values.into_iter().map(|value| self.node(value)).collect()
    }

    fn node(&mut self, value: Value<'c>) -> Result<NodeId, Fallback> {
        if !self.nodes.contains_key(&value) {
            let op = value.defining_op().ok_or(Fallback::ScalarArgument)?;
            let outer_location = std::mem::replace(&mut self.graph.here, self.table.locations.intern(op.location()));
            let results = crate::deep(|| self.results(op))?;
            self.graph.here = outer_location;
            self.nodes.extend(op.results().zip(results));
        }
        Ok(self.nodes[&value])
    }

    fn results(&mut self, op: Op<'c>) -> Result<Nodes, Fallback> {
        let node = match AnyOp::cast(op) {
            Some(AnyOp::Reduce(reduce)) => return self.reduce(reduce),
            Some(AnyOp::Load(load)) => self.load(load.tensor(), &load.indices(), dtype_of(load.result().ty())?)?,
            Some(AnyOp::Nest(nest)) => self.local(nest)?,
            Some(AnyOp::Recurrence(recurrence)) => self.recurrence(recurrence)?,
            Some(_) => return Err(Fallback::Operator(op.name().to_owned())),
            None => self.arithmetic(op)?,
        };
        Ok(Nodes::from_slice(&[node]))
    }

    fn address(&mut self, indices: &[Index<'c>], tensor: Value<'c>) -> Result<Address, Fallback> {
        let flat = Index::flatten(indices, &tensor.ty().shape());
        let mut terms = Vec::new();
        for &(value, stride) in &flat.terms {
            terms.push((self.node(value)?, stride));
        }
        Ok(self.graph.address(Linear::constant(flat.constant), terms))
    }

    fn load(&mut self, tensor: Value<'c>, indices: &[Index<'c>], dtype: DType) -> Result<NodeId, Fallback> {
        if let Some(splat) = tensor.as_constant().and_then(Attribute::as_dense).and_then(|dense| dense.splat_value()) {
            return self.constant(splat, dtype);
        }
        let address = self.address(indices, tensor)?;
        let is_local = tensor.defining_op().is_some_and(|op| op != self.top && self.top.contains(op));
        if is_local && !address.data.is_empty() {
            return Err(Fallback::GatherFromLocal);
        }
        let source =
            if is_local { Source::Local(self.node(tensor)?) } else { Source::Tensor(self.table.tensor(tensor)) };
        Ok(self.graph.add(Expr::Load(source, address), dtype))
    }

    fn local(&mut self, nest: NestOp<'c>) -> Result<NodeId, Fallback> {
        let Body { axes, results } = self.body(*nest)?;
        let [body] = results[..] else { return Err(Fallback::LocalWithSeveralResults) };
        Ok(self.graph.add(Expr::Local { axes, body }, self.graph[body].dtype))
    }

    fn recurrence(&mut self, op: RecurrenceOp<'c>) -> Result<NodeId, Fallback> {
        let start = self.node(op.start())?;
        let Body { axes, results } = self.body(op.gains().defining_op().expect("the verifier has found its nest"))?;
        let (position, dtype) =
            (self.graph.index(Linear::row_major(&axes, &self.graph.extents)), self.graph[start].dtype);
        if dtype != DType::F32 {
            return Err(Fallback::Operator(op.name().to_owned()));
        }
        let body = self.graph.apply(Operator::Recurrence, &[results[0], results[1], start, position], dtype);
        Ok(self.graph.add(Expr::Local { axes, body }, dtype))
    }

    fn reduce(&mut self, reduce: ReduceOp<'c>) -> Result<Nodes, Fallback> {
        let inits = self.all(reduce.inits())?;
        let Body { axes, results: bodies } = self.body(*reduce)?;
        let combined = self.combiner(reduce.combiner().block())?;
        Ok(self.graph.reduce(Reduction { axes, inits, bodies, combined }))
    }

    fn constant(&mut self, value: Attribute<'c>, dtype: DType) -> Result<NodeId, Fallback> {
        let number = number(value, dtype).ok_or_else(|| Fallback::Operator("arith.constant".to_owned()))?;
        Ok(self.graph.constant(number, dtype))
    }

    fn arithmetic(&mut self, op: Op<'c>) -> Result<NodeId, Fallback> {
        let unknown = || Fallback::Operator(op.name().to_owned());
        if op.result_count() != 1 {
            return Err(unknown());
        }
        let dtype = dtype_of(op.result(0).ty())?;
        if let Some(value) = op.result(0).as_constant() {
            return self.constant(value, dtype);
        }

        let operands = self.all(op.operands())?;
        let from = self.graph[*operands.first().ok_or_else(unknown)?].dtype;
        let operator = match op.name() {
            "arith.index_cast" | "arith.index_castui" if from == dtype => return Ok(operands[0]),
            "arith.index_cast" | "arith.index_castui" if from == DType::I32 => Operator::TruncI,
            "arith.index_cast" => Operator::ExtSI,
            "arith.index_castui" => Operator::ExtUI,
            _ if op.attribute("roundingmode").is_some() => return Err(Fallback::RoundingMode),
            name => {
                let comparison = || Operator::comparison(name, op.attribute("predicate")?.as_int()?);
                Operator::named(name).or_else(comparison).ok_or_else(unknown)?
            }
        };

        let takes_booleans = operands.iter().any(|&operand| self.graph[operand].dtype == BOOL);
        let gives_boolean = dtype == BOOL && operator.predicate().is_none();
        if (takes_booleans || gives_boolean) && !operator.suits_booleans() {
            return Err(Fallback::OperatorOnBooleans(op.name().to_owned()));
        }
        Ok(self.graph.apply_with(operator, &operands, dtype, self.table.fast_math.read(op)))
    }
}

/// The constant that a nest has filled `tensor` with, if one has.
fn filling(tensor: Value<'_>, dtype: DType) -> Option<f64> {
    let nest = NestOp::defining(unreshaped(tensor))?;
    let element = nest.body_block().terminator().operands().exactly_one().ok()?;
    number(element.as_constant()?, dtype)
}

/// The value of a constant. Every integer is read as signed, even from the splat of an unsigned tensor.
fn number(value: Attribute<'_>, dtype: DType) -> Option<f64> {
    let spare = if dtype == BOOL { 0 } else { 64 - 8 * dtype.bytes() };
    value.as_float().or_else(|| Some((value.as_int()? << spare >> spare) as f64))
}
