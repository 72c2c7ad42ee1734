// RUN: not conv-opt %s 2>&1 | FileCheck %s

// CHECK: the source of a conv.call:1:1: error: custom op 'hello' is unknown
// CHECK: [[#@LINE+3]]:8: error: the source of a conv.call must be a function @layer
!t = tensor<1x1x1xf32>
func.func @a_stored_source_is_read(%t: !t) {
  %r = conv.call ins(%t : !t) outs(%t : !t) -> !t source "hello"
  return
}
