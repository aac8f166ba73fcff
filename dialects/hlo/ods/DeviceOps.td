// Ops that involve other devices or the host. What a collective must obey depends on the number of devices, so
// `hlo-number-devices` checks that. `hlo-check` refuses the transfers.

include "HloAttributes.td"

class Hlo_IdOp<string mnemonic, string doc> : Hlo_Op<mnemonic, [Pure]> {
  let summary = doc;
  let results = (outs 0DTensorOf<[UI32]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Hlo_PartitionIdOp : Hlo_IdOp<"partition_id", "The number of this device's partition">;
def Hlo_ReplicaIdOp : Hlo_IdOp<"replica_id", "The number of this device's replica">;

def Hlo_Groups : AnyAttrOf<[I64ElementsAttr, Hlo_MeshGroupsAttr]>;

class Hlo_CollectiveOp<string mnemonic, string doc, dag attributes> : Hlo_Op<mnemonic> {
  let summary = doc;
  let arguments = !con((ins Variadic<Hlo_Tensor>:$inputs, OptionalAttr<Hlo_ChannelHandleAttr>:$channel_handle),
                       attributes);
  let results = (outs Variadic<Hlo_Tensor>:$outputs);
}

def Hlo_AllGatherOp : Hlo_CollectiveOp<"all_gather", "Concatenate the tensors of a group of devices",
    (ins I64Attr:$all_gather_dim, Hlo_Groups:$replica_groups, UnitAttr:$use_global_device_ids)>;
def Hlo_AllReduceOp : Hlo_CollectiveOp<"all_reduce", "Combine the tensors of a group of devices",
    (ins Hlo_Groups:$replica_groups, UnitAttr:$use_global_device_ids)> {
  let regions = (region SizedRegion<1>:$computation);
}
def Hlo_ReduceScatterOp : Hlo_CollectiveOp<"reduce_scatter", "`all_reduce`, of which each device keeps a part",
    (ins I64Attr:$scatter_dimension, Hlo_Groups:$replica_groups, UnitAttr:$use_global_device_ids)> {
  let regions = (region SizedRegion<1>:$computation);
}
def Hlo_AllToAllOp : Hlo_CollectiveOp<"all_to_all", "Send a part of a tensor to each device of a group",
    (ins I64Attr:$split_dimension, I64Attr:$concat_dimension, I64Attr:$split_count, Hlo_Groups:$replica_groups)>;
def Hlo_CollectiveBroadcastOp : Hlo_CollectiveOp<"collective_broadcast", "Copy from one device of a group",
    (ins Hlo_Groups:$replica_groups, UnitAttr:$has_dynamic_root)>;
def Hlo_CollectiveReduceOp : Hlo_CollectiveOp<"collective_reduce", "`all_reduce`, of which one device gets the result",
    (ins Hlo_Groups:$replica_groups, UnitAttr:$use_global_device_ids, UnitAttr:$has_dynamic_root)> {
  let regions = (region SizedRegion<1>:$computation);
}
def Hlo_CollectivePermuteOp : Hlo_CollectiveOp<"collective_permute", "Copy between pairs of devices; others get zeros",
    (ins I64ElementsAttr:$source_target_pairs)>;
def Hlo_CrossReplicaSumOp : Hlo_CollectiveOp<"cross-replica-sum", "`all_reduce` by addition",
    (ins Hlo_Groups:$replica_groups)>;

def Hlo_AsyncStartOp : Hlo_Op<"async_start"> {
  let summary = "Begin the op in the region, whose results `async_done` gives";
  let description = [{ Floe chooses for itself what a collective overlaps with, so the pair means what the op does. }];
  let arguments = (ins Variadic<Hlo_Tensor>:$inputs);
  let results = (outs Hlo_Future:$future);
  let regions = (region SizedRegion<1>:$body);
}

def Hlo_AsyncDoneOp : Hlo_Op<"async_done"> {
  let summary = "Wait for the results of an `async_start`";
  let arguments = (ins Hlo_Future:$future);
  let results = (outs Variadic<Hlo_Tensor>:$outputs);
}

class Hlo_TransferOp<string mnemonic, string doc, dag attributes> : Hlo_Op<mnemonic> {
  let summary = doc # "; Floe refuses it";
  let arguments = !con((ins Variadic<Hlo_Value>:$inputs), attributes);
  let results = (outs Variadic<Hlo_Value>:$outputs);
}

defvar Hlo_Channel = (ins Hlo_ChannelHandleAttr:$channel_handle, OptionalAttr<BoolAttr>:$is_host_transfer,
                          OptionalAttr<I64ElementsAttr>:$source_target_pairs);

def Hlo_InfeedOp : Hlo_TransferOp<"infeed", "Read from the host's queue",
    (ins OptionalAttr<StrAttr>:$infeed_config, OptionalAttr<ArrayAttr>:$layout)>;
def Hlo_OutfeedOp : Hlo_TransferOp<"outfeed", "Write to the host's queue", (ins OptionalAttr<StrAttr>:$outfeed_config)>;
def Hlo_RecvOp : Hlo_TransferOp<"recv", "Receive from the host or another device", Hlo_Channel>;
def Hlo_SendOp : Hlo_TransferOp<"send", "Send to the host or another device", Hlo_Channel>;
