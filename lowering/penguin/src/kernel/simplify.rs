//! Constructors that simplify as they build: constants fold, identities vanish, and index arithmetic stays linear.

use floe_isa::DType;
use floe_penguin::FastMath;
use num_integer::Integer;

use super::range::Range;
use super::{
    Address, Axes, BOOL, Expr, Graph, IntPredicate, Linear, NodeId, Nodes, Operator, Reduction, Relation, Source,
    TensorId,
};

impl Graph<Operator> {
    pub fn index(&mut self, linear: Linear) -> NodeId {
        if linear.terms().is_empty() {
            self.constant(linear.constant as f64, DType::I32)
        } else {
            self.add(Expr::Index(linear), DType::I32)
        }
    }

    pub fn load(&mut self, tensor: TensorId, position: Linear, dtype: DType) -> NodeId {
        self.add(Expr::Load(Source::Tensor(tensor), position.into()), dtype)
    }

    /// A comparison of signed integers.
    pub fn compared(&mut self, relation: Relation, left: NodeId, right: NodeId) -> NodeId {
        self.apply(Operator::CmpI(IntPredicate { relation, unsigned: false }), &[left, right], BOOL)
    }

    /// `operator` on a word and a constant.
    pub fn with_integer(&mut self, operator: Operator, word: NodeId, constant: i64) -> NodeId {
        let constant = self.constant(constant as f64, DType::I32);
        self.apply(operator, &[word, constant], DType::I32)
    }

    /// `operator` on an fp32 and a constant.
    pub fn with_float(&mut self, operator: Operator, value: NodeId, constant: f32) -> NodeId {
        let constant = self.constant(constant.into(), DType::F32);
        self.apply(operator, &[value, constant], DType::F32)
    }

    /// exp(`x` - `peak`).
    pub fn decay(&mut self, x: NodeId, peak: NodeId) -> NodeId {
        let below = self.apply(Operator::SubF, &[x, peak], DType::F32);
        self.apply(Operator::Exp, &[below], DType::F32)
    }

    pub fn clamped(&mut self, word: NodeId, least: i64, greatest: i64) -> NodeId {
        let raised = self.with_integer(Operator::MaxSI, word, least);
        self.with_integer(Operator::MinSI, raised, greatest)
    }

    pub fn as_linear(&self, node: NodeId) -> Option<Linear> {
        match &self[node].expr {
            Expr::Index(linear) => Some(linear.clone()),
            _ if self[node].dtype == DType::I32 => self.as_constant(node).map(|value| Linear::constant(value as i64)),
            _ => None,
        }
    }

    /// Moves the terms that turned out not to depend on data into the linear part.
    pub fn address(&self, linear: Linear, data: impl IntoIterator<Item = (NodeId, i64)>) -> Address {
        data.into_iter().fold(Address::from(linear), |mut address, (node, stride)| {
            match self.as_linear(node) {
                Some(index) => address.linear = address.linear.plus_scaled(&index, stride),
                None => address.data.push((node, stride)),
            }
            address
        })
    }

    pub fn apply(&mut self, operator: Operator, operands: &[NodeId], dtype: DType) -> NodeId {
        self.apply_with(operator, operands, dtype, FastMath::NONE)
    }

    pub fn apply_with(&mut self, operator: Operator, operands: &[NodeId], dtype: DType, flags: FastMath) -> NodeId {
        let constants: Option<Vec<f64>> = operands.iter().map(|&operand| self.as_constant(operand)).collect();
        if let Some(value) = constants.and_then(|values| fold(operator, &values, dtype)) {
            return self.constant(value, dtype);
        }
        if let Some(choice) = self.choice_of_results(operator, operands, dtype) {
            return choice;
        }
        // Even a product with 1 rounds an operand that has stayed wide.
        let must_round = operator == Operator::MulF && dtype != DType::F32 && !flags.contract;
        if !must_round && let Some(simpler) = self.simplified(operator, operands, dtype) {
            return simpler;
        }
        self.add_with(Expr::Apply(operator, operands.into()), dtype, flags)
    }

    /// A float `operator` on constants and a choice between two more, as a choice between its two results.
    fn choice_of_results(&mut self, operator: Operator, operands: &[NodeId], dtype: DType) -> Option<NodeId> {
        let choice = *operands.iter().find(|&&it| dtype.is_float() && self.as_constant(it).is_none())?;
        let (Operator::Select, &[condition, chosen, other]) = self.as_apply(choice)? else { return None };
        let result_with = |side: NodeId| {
            let values = operands.iter().map(|&it| self.as_constant(if it == choice { side } else { it }));
            fold(operator, &values.collect::<Option<Vec<_>>>()?, dtype)
        };
        let [chosen, other] = [result_with(chosen)?, result_with(other)?].map(|value| self.constant(value, dtype));
        Some(self.apply(Operator::Select, &[condition, chosen, other], dtype))
    }

    fn simplified(&mut self, operator: Operator, operands: &[NodeId], dtype: DType) -> Option<NodeId> {
        use Operator::*;
        if let Some(linear) = self.linear_arithmetic(operator, operands) {
            return Some(self.index(linear));
        }
        match (operator, operands) {
            (Select, &[_, chosen, other]) if chosen == other => Some(chosen),
            (AndI | OrI, &[left, right]) if left == right => Some(left),
            (Select, &[condition, chosen, other]) => {
                self.as_constant(condition).map(|condition| if condition != 0.0 { chosen } else { other })
            }
            (ExtF | TruncF, &[wide]) => match self.as_apply(wide)? {
                (ExtF, &[narrow]) if self[narrow].dtype == dtype => Some(narrow),
                _ => None,
            },
            // Adding +0 changes a -0, which only a sum that started from +0 cannot be.
            (AddF, &[zero, sum]) => {
                let Expr::Reduce(reduction) = &self[sum].expr else { return None };
                let is_sum = self.combining_operator(&reduction.combined) == Some(AddF);
                if is_sum && self.as_constant(zero) == Some(0.0) { Some(sum) } else { None }
            }
            // A column takes the constant once, where the row would take it for each element.
            (AddI, &[sum, constant])
                if self.as_constant(constant).is_some_and(|value| value != 0.0)
                    && let Some((AddI, &[row, column])) = self.as_apply(sum)
                    && self.as_constant(column).is_none()
                    && self[column].axes != self[sum].axes =>
            {
                let column = self.apply(AddI, &[column, constant], dtype);
                Some(self.apply(AddI, &[row, column], dtype))
            }
            (ShLI | ShRUI | ShRSI | SubI, &[value, zero]) if self.as_constant(zero) == Some(0.0) => Some(value),
            // An amount is unsigned, so a negative one is too great as well.
            (ShLI | ShRUI, &[_, amount]) => {
                let is_inside = (0.0..8.0 * dtype.bytes() as f64).contains(&self.as_constant(amount)?);
                (!is_inside).then(|| self.constant(0.0, dtype))
            }
            (AndI | MulI, _) if operands.iter().any(|&side| self.as_constant(side) == Some(0.0)) => {
                Some(self.constant(0.0, dtype))
            }
            (_, &[left, right]) => {
                let identity = Some(operator.identity(dtype)?);
                let is_identity = |node| self.as_constant(node) == identity;
                if is_identity(right) { Some(left) } else { is_identity(left).then_some(right) }
            }
            _ => None,
        }
    }

    fn linear_arithmetic(&self, operator: Operator, operands: &[NodeId]) -> Option<Linear> {
        let &[left, right] = operands else { return None };
        let left = self.as_linear(left)?;
        let right = self.as_linear(right)?;
        let result = match operator {
            Operator::AddI => left.plus_scaled(&right, 1),
            Operator::SubI => left.plus_scaled(&right, -1),
            Operator::MulI if right.terms().is_empty() => Linear::default().plus_scaled(&left, right.constant),
            Operator::MulI if left.terms().is_empty() => Linear::default().plus_scaled(&right, left.constant),
            _ => return None,
        };
        let (low, high) = result.bounds(&self.extents);
        if i32::try_from(low).is_ok() && i32::try_from(high).is_ok() { Some(result) } else { None }
    }

    /// The results of a reduction, which over one point or none is no loop. One by a single operator starts from that
    /// operator's identity, so that it can be computed in parts, and any other start is combined in afterwards.
    pub fn reduce(&mut self, mut reduction: Reduction) -> Nodes {
        if reduction.axes.iter().any(|&axis| self.extent(axis) == 0) {
            return reduction.inits;
        }
        let init = reduction.inits[0];
        let dtype = self[reduction.inits[0]].dtype;
        let operator = self.combining_operator(&reduction.combined);
        if let Some((operator, identity)) = operator.and_then(|operator| Some((operator, operator.identity(dtype)?))) {
            if self.as_constant(init) != Some(identity) {
                reduction.inits[0] = self.constant(identity, dtype);
                let rest = self.reduce(reduction)[0];
                return Nodes::from_slice(&[self.apply(operator, &[init, rest], dtype)]);
            } else if reduction.axes.is_empty() {
                return reduction.bodies;
            } else if let (Operator::AddF, Some((Operator::NegF, &[term]))) =
                (operator, self.as_apply(reduction.bodies[0]))
            {
                // A subtraction from zero, like the sum, never gives -0.
                let sum = self.reduce(Reduction { bodies: Nodes::from_slice(&[term]), ..reduction })[0];
                return Nodes::from_slice(&[self.apply(Operator::SubF, &[init, sum], dtype)]);
            }
        } else if reduction.axes.is_empty() {
            let arguments = [&reduction.inits[..], &reduction.bodies].concat();
            return reduction.combined.iter().map(|&result| self.instantiate(result, &arguments)).collect();
        }
        let dtypes: Vec<_> = reduction.inits.iter().map(|&init| self[init].dtype).collect();
        let first = self.add(Expr::Reduce(Box::new(reduction)), dtypes[0]);
        let later = dtypes.iter().enumerate().skip(1).map(|(n, &dtype)| self.add(Expr::Extract(first, n), dtype));
        std::iter::once(first).chain(later).collect()
    }

    /// A local tensor. One that only repeats another is that other.
    pub fn local(&mut self, axes: Axes, body: NodeId) -> NodeId {
        if let Expr::Load(Source::Local(other), address) = &self[body].expr
            && let ([own], [walked]) = (self[*other].expr.binds(), &axes[..])
            && address.linear == Linear::variable(*walked)
            && self.extent(*own) == self.extent(*walked)
        {
            return *other;
        }
        self.add(Expr::Local { axes, body }, self[body].dtype)
    }

    /// The reduction of `body` over `axes` by an operator that has an identity.
    pub fn folded(&mut self, operator: Operator, axes: Axes, body: NodeId) -> NodeId {
        let dtype = self[body].dtype;
        let arguments = [0, 1].map(|position| self.add(Expr::Argument(position), dtype));
        let identity = self.constant(operator.identity(dtype).expect("the caller chose the operator"), dtype);
        let [inits, bodies, combined] =
            [identity, body, self.apply(operator, &arguments, dtype)].map(|node| Nodes::from_slice(&[node]));
        self.reduce(Reduction { axes, inits, bodies, combined })[0]
    }

    /// A float in another float type.
    pub fn converted(&mut self, node: NodeId, dtype: DType) -> NodeId {
        match self[node].dtype {
            own if own == dtype => node,
            own => {
                self.apply(if own.bytes() < dtype.bytes() { Operator::ExtF } else { Operator::TruncF }, &[node], dtype)
            }
        }
    }

    /// Looks through the conversions of a float to wider types.
    pub fn unwidened(&self, node: NodeId) -> NodeId {
        match self.as_apply(node) {
            Some((Operator::ExtF, &[narrow])) => self.unwidened(narrow),
            _ => node,
        }
    }

    pub fn plus_multiple(&mut self, sum: NodeId, term: NodeId, factor: i64) -> NodeId {
        let multiple = self.with_integer(Operator::MulI, term, factor);
        self.apply(Operator::AddI, &[sum, multiple], DType::I32)
    }

    /// The terms of `address` that depend on data as one node, and its stride. Where `mask` fails, the node is `masked`.
    pub fn masked_offset(&mut self, address: &Address, mask: Option<NodeId>, masked: i32) -> Option<(NodeId, i64)> {
        let stride = address.data.iter().map(|term| term.1).reduce(|stride, other| stride.gcd(&other))?;
        let zero = self.constant(0.0, DType::I32);
        let sum = address.data.iter().fold(zero, |sum, term| self.plus_multiple(sum, term.0, term.1 / stride));
        let masked = self.constant(masked.into(), DType::I32);
        Some((mask.map_or(sum, |mask| self.apply(Operator::Select, &[mask, sum, masked], DType::I32)), stride))
    }

    /// A combiner's result for the given arguments.
    pub fn instantiate(&mut self, result: NodeId, arguments: &[NodeId]) -> NodeId {
        let uses = self.use_counts(&[result]);
        let mut copies: Vec<NodeId> = self.nodes().map(|(id, _)| id).collect();
        for id in copies.clone().into_iter().filter(|id| uses[id.index()] > 0) {
            copies[id.index()] = match self[id].expr.clone() {
                Expr::Argument(position) => arguments[position],
                Expr::Apply(operator, operands) => {
                    let operands: Nodes = operands.iter().map(|operand| copies[operand.index()]).collect();
                    self.apply(operator, &operands, self[id].dtype)
                }
                _ => id,
            };
        }
        copies[result.index()]
    }
}

/// `operator` on constants. `None` leaves it to run time.
fn fold(operator: Operator, values: &[f64], to: DType) -> Option<f64> {
    use Operator::*;
    let bits = |a: f64, b: f64, operation: fn(i64, i64) -> i64| operation(a as i64, b as i64) as f64;
    let natural = values.iter().all(|&value| value >= 0.0);
    let exact = match (operator, values) {
        (AddF | AddI, &[a, b]) => a + b,
        (SubF | SubI, &[a, b]) => a - b,
        (MulF | MulI, &[a, b]) => a * b,
        (DivF, &[a, b]) => a / b,
        (NegF, &[a]) => -a,
        (Sqrt, &[a]) => a.sqrt(),
        (DivSI | DivUI, &[a, b]) if natural && b > 0.0 => (a / b).floor(),
        (RemSI | RemUI, &[a, b]) if natural && b > 0.0 => a % b,
        (ShLI, &[a, b]) if natural && b < 32.0 => a * b.exp2(),
        (ShRUI | ShRSI, &[a, b]) if natural => (a / b.exp2()).floor(),
        (MaxSI, &[a, b]) => a.max(b),
        (MinSI, &[a, b]) => a.min(b),
        (AndI, &[a, b]) => bits(a, b, |a, b| a & b),
        (OrI, &[a, b]) => bits(a, b, |a, b| a | b),
        (XOrI, &[a, b]) => bits(a, b, |a, b| a ^ b),
        (CmpF(predicate), &[a, b]) => f64::from(u8::from(predicate.0.holds(a, b))),
        (CmpI(predicate), &[a, b]) if natural || !predicate.unsigned => {
            f64::from(u8::from(predicate.relation.holds(a, b)))
        }
        (ExtF | TruncF | TruncI | ExtSI | SIToFP, &[a]) => a,
        (ExtUI | UIToFP, &[a]) if natural => a,
        _ => return None,
    };
    if to.is_float() {
        Some(to.decode(to.encode(exact as f32)).into())
    } else {
        Range { low: exact, high: exact }.within(Range::of_type(to)).then_some(exact + 0.0)
    }
}
