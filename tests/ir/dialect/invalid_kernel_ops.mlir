// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

func.func @fused_yields_its_results(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{must end by yielding values of its result types}}
  %y = gemcut.fused {
    %z = gemcut.silu %x : tensor<?x4xf32>
    gemcut.yield %z : tensor<?x4xf32>
  } : tensor<?x8xf32>
  return
}

// -----

func.func @fused_yields_what_it_computes(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{yields a value from outside}}
  %y = gemcut.fused { gemcut.yield %x : tensor<?x4xf32> } : tensor<?x4xf32>
  return
}

// -----

func.func @yield_ends_only_a_fused(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{expects parent op 'gemcut.fused'}}
  gemcut.yield %x : tensor<?x4xf32>
}

// -----

func.func @dispatch_names_a_kernel(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{names no kernel: @kernel}}
  %y = gemcut.dispatch @kernel(%x) : (tensor<?x4xf32>) -> tensor<?x4xf32>
  return
}

// -----

func.func private @kernel(tensor<?x4xf32>) -> tensor<?x4xf32>
func.func @dispatch_has_the_type_of_its_kernel(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{does not match its kernel's type, '(tensor<?x4xf32>) -> tensor<?x4xf32>'}}
  %y = gemcut.dispatch @kernel(%x) : (tensor<?x4xf32>) -> tensor<?x8xf32>
  return
}

// -----

func.func private @kernel(tensor<?x4xf32>) -> tensor<?x4xf32>
func.func @dispatch_has_a_buffer_for_each_result(%x: tensor<?x4xf32>) {
  // expected-error @+1 {{needs 1 buffers, but has 2}}
  %y = gemcut.dispatch @kernel(%x) into [0, 1] : (tensor<?x4xf32>) -> tensor<?x4xf32>
  return
}
