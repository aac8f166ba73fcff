//! Which space the requests placed so far take, and when.
//!
//! This stands for the interference graph, which is never built: an index by time finds a request's neighbours.

use std::ops::Range;

use super::Request;

/// How many requests, in order of their starts, share one entry of the index.
const BUCKET: usize = 32;

#[derive(Clone)]
pub struct Node {
    /// Its position among the requests.
    pub request: usize,
    pub live: Range<u32>,
    pub reusable_at: u32,
    /// Empty until it is placed.
    pub space: Range<u32>,
}

pub struct Occupancy {
    /// In order of their starts.
    nodes: Vec<Node>,
    /// Where each request is among the nodes.
    rank: Vec<u32>,
    /// For each bucket, the placed nodes of earlier buckets whose space is not yet reusable when it begins.
    reaching: Vec<Vec<u32>>,
}

impl Occupancy {
    pub fn new(requests: &[Request]) -> Self {
        let node = |(request, Request { live, reusable_at, .. }): (usize, &Request)| Node {
            request,
            live: live.clone(),
            reusable_at: *reusable_at,
            space: 0..0,
        };
        let mut nodes: Vec<Node> = requests.iter().enumerate().map(node).collect();
        nodes.sort_by_key(|node| node.live.start);
        let mut rank = vec![0; requests.len()];
        for (position, node) in (0..).zip(&nodes) {
            rank[node.request] = position;
        }
        Self { nodes, rank, reaching: vec![Vec::new(); requests.len().div_ceil(BUCKET)] }
    }

    pub fn place(&mut self, request: usize, space: Range<u32>) {
        let rank = self.rank[request];
        let node = &mut self.nodes[rank as usize];
        node.space = space;
        let reusable_at = node.reusable_at;
        for bucket in rank as usize / BUCKET + 1..self.reaching.len() {
            if self.nodes[bucket * BUCKET].live.start >= reusable_at {
                break;
            }
            self.reaching[bucket].push(rank);
        }
    }

    /// Moves a request that has been placed. An empty `space` evicts it.
    pub fn relocate(&mut self, request: usize, space: Range<u32>) {
        self.nodes[self.rank[request] as usize].space = space;
    }

    /// The placed requests that interfere with `request`, or *crowd* it: one starts within the other's reuse distance.
    pub fn near(&self, request: usize) -> impl Iterator<Item = &Node> {
        let rank = self.rank[request] as usize;
        let own = &self.nodes[rank];
        let bucket = rank / BUCKET;
        let earlier = self.reaching[bucket].iter().map(|&rank| &self.nodes[rank as usize]);
        let later = self.nodes[bucket * BUCKET..].iter().take_while(|node| node.live.start < own.reusable_at);
        earlier.chain(later).filter(|node| !node.space.is_empty() && node.reusable_at > own.live.start)
    }

    /// For each request.
    pub fn addresses(&self) -> Vec<Option<u32>> {
        let spaces = self.rank.iter().map(|&rank| &self.nodes[rank as usize].space);
        spaces.map(|space| if space.is_empty() { None } else { Some(space.start) }).collect()
    }
}
