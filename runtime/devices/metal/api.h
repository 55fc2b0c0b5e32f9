// All that gemcut uses of Metal and Foundation. tools/scripts/check_metal_api.py holds it to Apple's headers: each
// namespace names its class there, and each constant has its name there.
#pragma once

#include <cstdint>

#include "runtime/devices/metal/objc.h"

namespace gemcut::metal {

struct Size {
  uint64_t width, height, depth;
};

inline constexpr uint64_t kUTF8StringEncoding = 4;
inline constexpr uint64_t kGPUFamilyApple6 = 1006;
inline constexpr uint64_t kGPUFamilyApple7 = 1007;
inline constexpr uint64_t kGPUFamilyMac2 = 2002;
inline constexpr uint64_t kResourceStorageModeShared = 0;
inline constexpr uint64_t kLanguageVersion3_0 = 196608;
inline constexpr uint64_t kPipelineOptionNone = 0;
inline constexpr uint64_t kPipelineOptionFailOnBinaryArchiveMiss = 4;
inline constexpr uint64_t kDispatchTypeConcurrent = 1;
inline constexpr uint64_t kBarrierScopeBuffers = 1;
inline constexpr uint64_t kCommandBufferStatusCompleted = 4;

namespace object {  // NS::Object
inline const Method<Id()> kAlloc{"alloc"};
inline const Method<Id()> kInit{"init"};
inline const Method<Id()> kRetain{"retain"};
inline const Method<void()> kRelease{"release"};
inline const Method<Id()> kDescription{"description"};
}  // namespace object

namespace string {  // NS::String
inline const Method<Id(const char*, uint64_t)> kWithBytes{"stringWithCString:encoding:"};
inline const Method<const char*()> kBytes{"UTF8String"};
}  // namespace string

namespace array {  // NS::Array
inline const Method<Id(Id)> kWithObject{"arrayWithObject:"};
inline const Method<uint64_t()> kCount{"count"};
inline const Method<Id(uint64_t)> kAt{"objectAtIndex:"};
}  // namespace array

namespace url {  // NS::URL
inline const Method<Id(Id)> kOfFile{"fileURLWithPath:"};
}  // namespace url

namespace process {  // NS::ProcessInfo
inline const Method<Id()> kCurrent{"processInfo"};
inline const Method<Id()> kSystemVersion{"operatingSystemVersionString"};
}  // namespace process

namespace device {  // MTL::Device
inline const Method<Id()> kName{"name"};
inline const Method<bool()> kHasUnifiedMemory{"hasUnifiedMemory"};
inline const Method<bool(uint64_t)> kSupportsFamily{"supportsFamily:"};
inline const Method<uint64_t()> kWorkingSet{"recommendedMaxWorkingSetSize"};
inline const Method<uint64_t()> kAllocated{"currentAllocatedSize"};
inline const Method<uint64_t()> kMaxBuffer{"maxBufferLength"};
inline const Method<uint64_t()> kMaxShared{"maxThreadgroupMemoryLength"};
inline const Method<Id()> kNewQueue{"newCommandQueue"};
inline const Method<Id(uint64_t, uint64_t)> kNewBuffer{"newBufferWithLength:options:"};
inline const Method<Id(const void*, uint64_t, uint64_t, Id)> kNewBufferOver{
    "newBufferWithBytesNoCopy:length:options:deallocator:"};
inline const Method<Id(Id, Id, Id*)> kNewLibrary{"newLibraryWithSource:options:error:"};
inline const Method<Id(Id, Id*)> kNewArchive{"newBinaryArchiveWithDescriptor:error:"};
inline const Method<Id(Id, uint64_t, Id*, Id*)> kNewPipeline{
    "newComputePipelineStateWithDescriptor:options:reflection:error:"};
inline const Method<Id(Id, Id*)> kNewResidencySet{"newResidencySetWithDescriptor:error:"};
}  // namespace device

namespace buffer {  // MTL::Buffer
inline const Method<void*()> kContents{"contents"};
}  // namespace buffer

namespace residency_set {  // MTL::ResidencySet
inline const Method<void(Id)> kAdd{"addAllocation:"};
inline const Method<void(Id)> kRemove{"removeAllocation:"};
inline const Method<void()> kCommit{"commit"};
inline const Method<void()> kRequest{"requestResidency"};
inline const Method<void()> kEnd{"endResidency"};
}  // namespace residency_set

namespace compile_options {  // MTL::CompileOptions
inline const Method<void(bool)> kSetFastMath{"setFastMathEnabled:"};
inline const Method<void(uint64_t)> kSetVersion{"setLanguageVersion:"};
}  // namespace compile_options

namespace library {  // MTL::Library
inline const Method<Id(Id)> kNewFunction{"newFunctionWithName:"};
}  // namespace library

namespace pipeline_wish {  // MTL::ComputePipelineDescriptor
inline const Method<void(Id)> kSetFunction{"setComputeFunction:"};
inline const Method<void(uint64_t)> kSetMaxThreads{"setMaxTotalThreadsPerThreadgroup:"};
inline const Method<void(Id)> kSetArchives{"setBinaryArchives:"};
}  // namespace pipeline_wish

namespace pipeline {  // MTL::ComputePipelineState
inline const Method<uint64_t()> kWidth{"threadExecutionWidth"};
inline const Method<uint64_t()> kMaxThreads{"maxTotalThreadsPerThreadgroup"};
}  // namespace pipeline

namespace archive_wish {  // MTL::BinaryArchiveDescriptor
inline const Method<void(Id)> kSetUrl{"setUrl:"};
}  // namespace archive_wish

namespace archive {  // MTL::BinaryArchive
inline const Method<bool(Id, Id*)> kAdd{"addComputePipelineFunctionsWithDescriptor:error:"};
inline const Method<bool(Id, Id*)> kSave{"serializeToURL:error:"};
}  // namespace archive

namespace queue {  // MTL::CommandQueue
inline const Method<Id()> kCommands{"commandBuffer"};
}  // namespace queue

namespace commands {  // MTL::CommandBuffer
inline const Method<Id(uint64_t)> kCompute{"computeCommandEncoderWithDispatchType:"};
inline const Method<Id()> kBlit{"blitCommandEncoder"};
inline const Method<void()> kCommit{"commit"};
inline const Method<void()> kWait{"waitUntilCompleted"};
inline const Method<uint64_t()> kStatus{"status"};
inline const Method<Id()> kError{"error"};
inline const Method<double()> kStartTime{"GPUStartTime"};
inline const Method<double()> kEndTime{"GPUEndTime"};
}  // namespace commands

namespace encoder {  // MTL::CommandEncoder
inline const Method<void()> kEnd{"endEncoding"};
}  // namespace encoder

namespace compute {  // MTL::ComputeCommandEncoder
inline const Method<void(Id)> kSetPipeline{"setComputePipelineState:"};
inline const Method<void(Id, uint64_t, uint64_t)> kSetBuffer{"setBuffer:offset:atIndex:"};
inline const Method<void(const void*, uint64_t, uint64_t)> kSetBytes{"setBytes:length:atIndex:"};
inline const Method<void(Size, Size)> kDispatch{"dispatchThreadgroups:threadsPerThreadgroup:"};
inline const Method<void(uint64_t)> kBarrier{"memoryBarrierWithScope:"};
}  // namespace compute

namespace blit {  // MTL::BlitCommandEncoder
inline const Method<void(Id, uint64_t, Id, uint64_t, uint64_t)> kCopy{
    "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:"};
}  // namespace blit

}  // namespace gemcut::metal
