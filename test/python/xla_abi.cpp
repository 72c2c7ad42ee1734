// Compiles only if lib/XLA/Ffi.h agrees with jaxlib's header.
#include "Ffi.h"
#include "xla/ffi/api/c_api.h"

using namespace conv::xla;
// Its name differs between releases.
using TheirExtension = decltype(XLA_FFI_Metadata_Extension::extension_base);

#define SAME(Ours, field, Theirs, theirField)                                                      \
  static_assert(offsetof(Ours, field) == offsetof(Theirs, theirField) &&                           \
                sizeof(Ours::field) == sizeof(Theirs::theirField))

static_assert(kMajorVersion == XLA_FFI_API_MAJOR && kMinorVersion <= XLA_FFI_API_MINOR);
static_assert(kMetadataExtension == XLA_FFI_Extension_Metadata);
static_assert(kExecuteStage == XLA_FFI_ExecutionStage_EXECUTE);
static_assert(kStringAttribute == XLA_FFI_AttrType_STRING);
static_assert(kInternalError == XLA_FFI_Error_Code_INTERNAL);
static_assert(kS8 == XLA_FFI_DataType_S8 && kF16 == XLA_FFI_DataType_F16);
static_assert(kBF16 == XLA_FFI_DataType_BF16);
static_assert(kSafeInCommandBuffers == XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE);

SAME(Header, extensions, XLA_FFI_CallFrame, extension_start);
SAME(Extension, kind, TheirExtension, type);
SAME(Extension, next, TheirExtension, next);
SAME(Version, major, XLA_FFI_Api_Version, major_version);
SAME(Version, minor, XLA_FFI_Api_Version, minor_version);
SAME(Metadata, version, XLA_FFI_Metadata, api_version);
SAME(Metadata, traits, XLA_FFI_Metadata, traits);
SAME(MetadataExtension, metadata, XLA_FFI_Metadata_Extension, metadata);
SAME(Buffer, type, XLA_FFI_Buffer, dtype);
SAME(Buffer, data, XLA_FFI_Buffer, data);
SAME(Buffer, rank, XLA_FFI_Buffer, rank);
SAME(Buffer, extents, XLA_FFI_Buffer, dims);
SAME(Buffers, count, XLA_FFI_Args, size);
SAME(Buffers, items, XLA_FFI_Args, args);
SAME(Buffers, count, XLA_FFI_Rets, size);
SAME(Buffers, items, XLA_FFI_Rets, rets);
SAME(Text, start, XLA_FFI_ByteSpan, ptr);
SAME(Text, length, XLA_FFI_ByteSpan, len);
SAME(Attributes, count, XLA_FFI_Attrs, size);
SAME(Attributes, kinds, XLA_FFI_Attrs, types);
SAME(Attributes, names, XLA_FFI_Attrs, names);
SAME(Attributes, values, XLA_FFI_Attrs, attrs);
SAME(NewError, message, XLA_FFI_Error_Create_Args, message);
SAME(NewError, code, XLA_FFI_Error_Create_Args, errc);
SAME(Query<void *>, context, XLA_FFI_Stream_Get_Args, ctx);
SAME(Query<void *>, answer, XLA_FFI_Stream_Get_Args, stream);
SAME(Query<int32_t>, context, XLA_FFI_DeviceOrdinal_Get_Args, ctx);
SAME(Query<int32_t>, answer, XLA_FFI_DeviceOrdinal_Get_Args, device_ordinal);
SAME(Api, createError, XLA_FFI_Api, XLA_FFI_Error_Create);
SAME(Api, getStream, XLA_FFI_Api, XLA_FFI_Stream_Get);
SAME(Api, getDeviceOrdinal, XLA_FFI_Api, XLA_FFI_DeviceOrdinal_Get);
SAME(CallFrame, api, XLA_FFI_CallFrame, api);
SAME(CallFrame, context, XLA_FFI_CallFrame, ctx);
SAME(CallFrame, stage, XLA_FFI_CallFrame, stage);
SAME(CallFrame, arguments, XLA_FFI_CallFrame, args);
SAME(CallFrame, results, XLA_FFI_CallFrame, rets);
SAME(CallFrame, attributes, XLA_FFI_CallFrame, attrs);
