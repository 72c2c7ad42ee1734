// RUN: conv-opt %s --conv-pipeline --verify-diagnostics

!t = tensor<1x1x1xf32>
!s = tensor<f32>
func.func @a_launch_has_room_for_32(%x: !t, %w: !t,
      %e0: !s, %e1: !s, %e2: !s, %e3: !s, %e4: !s, %e5: !s, %e6: !s, %e7: !s, %e8: !s, %e9: !s,
      %e10: !s, %e11: !s, %e12: !s, %e13: !s, %e14: !s, %e15: !s, %e16: !s, %e17: !s, %e18: !s,
      %e19: !s, %e20: !s, %e21: !s, %e22: !s, %e23: !s, %e24: !s, %e25: !s, %e26: !s, %e27: !s,
      %e28: !s, %e29: !s, %e30: !s) -> !t {
  // expected-error @below {{a kernel takes at most 32 tensors, but this one has 34}}
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw] : (!t, !t) -> !t epilogue(%sum: f32,
      %a0 = %e0 : !s, %a1 = %e1 : !s, %a2 = %e2 : !s, %a3 = %e3 : !s, %a4 = %e4 : !s,
      %a5 = %e5 : !s, %a6 = %e6 : !s, %a7 = %e7 : !s, %a8 = %e8 : !s, %a9 = %e9 : !s,
      %a10 = %e10 : !s, %a11 = %e11 : !s, %a12 = %e12 : !s, %a13 = %e13 : !s, %a14 = %e14 : !s,
      %a15 = %e15 : !s, %a16 = %e16 : !s, %a17 = %e17 : !s, %a18 = %e18 : !s, %a19 = %e19 : !s,
      %a20 = %e20 : !s, %a21 = %e21 : !s, %a22 = %e22 : !s, %a23 = %e23 : !s, %a24 = %e24 : !s,
      %a25 = %e25 : !s, %a26 = %e26 : !s, %a27 = %e27 : !s, %a28 = %e28 : !s, %a29 = %e29 : !s,
      %a30 = %e30 : !s) {
    conv.yield %sum : f32
  }
  return %y : !t
}
