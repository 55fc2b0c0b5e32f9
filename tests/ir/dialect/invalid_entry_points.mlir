// RUN: gemcut-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{needs "prefill", "decode", "draft", "embed", "tower" or "custom" as its gemcut.kind, but has "train"}}
func.func @f() attributes {gemcut.kind = "train"} { return }

// -----

// expected-error @below {{is no public function}}
func.func private @f() attributes {gemcut.kind = "decode"} { return }

// -----

!few = tensor<?x4xf32, #gemcut.wanted>
// expected-error @below {{has 1 arguments and 1 results, but declares 0 inputs, 1 outputs and 0 caches}}
func.func @f(%x: !few) -> !few attributes {gemcut.outputs = ["y"]} { return %x : !few }

// -----

// expected-error @below {{@f needs a list of strings in brackets as its gemcut.outputs, but has "y"}}
func.func @f() attributes {gemcut.outputs = "y"} { return }

// -----

// expected-error @below {{declares no output}}
func.func @f() attributes {gemcut.outputs = []} { return }

// -----

!few = tensor<?x4xf32, #gemcut.wanted>
// expected-error @below {{declares "x" twice}}
func.func @f(%x: !few, %z: !few) -> !few attributes {gemcut.inputs = ["x", "x"], gemcut.outputs = ["y"]} {
  return %x : !few
}

// -----

!few = tensor<?x4xf32, #gemcut.wanted>
// expected-error @below {{declares "a b", which is no identifier}}
func.func @f(%x: !few) -> !few attributes {gemcut.inputs = ["a b"], gemcut.outputs = ["y"]} { return %x : !few }

// -----

!few = tensor<?x4xf32, #gemcut.wanted>
// expected-error @below {{needs rows of i32 or f32 as its input gain, but has 'tensor<4xf32>'}}
func.func @f(%x: !few, %g: tensor<4xf32>) -> !few attributes {gemcut.inputs = ["x", "gain"], gemcut.outputs = ["y"]} {
  return %x : !few
}

// -----

!all = tensor<?x4xf32>
// expected-error @below {{needs wanted rows of f32 as its output y}}
func.func @f(%x: !all) -> !all attributes {gemcut.inputs = ["x"], gemcut.outputs = ["y"]} { return %x : !all }

// -----

!few = tensor<?x4xf32, #gemcut.wanted>
// expected-error @below {{must end its arguments and its results with the same caches}}
func.func @f(%x: !few, %c: !gemcut.cache<1x4xf16>) -> (!few, !few)
    attributes {gemcut.inputs = ["x"], gemcut.outputs = ["y"], gemcut.caches = ["kv"]} {
  return %x, %x : !few, !few
}

// -----

!few = tensor<?x4xf32, #gemcut.wanted>
!half = !gemcut.cache<1x4xf16>
!full = !gemcut.cache<1x4xf32>
func.func @f(%x: !few, %c: !half) -> (!few, !half)
    attributes {gemcut.inputs = ["x"], gemcut.outputs = ["y"], gemcut.caches = ["kv"]} {
  return %x, %c : !few, !half
}
// expected-error @below {{takes kv as '!gemcut.cache<1x4xf32>', but @f takes it as '!gemcut.cache<1x4xf16>'}}
func.func @g(%x: !few, %c: !full) -> (!few, !full)
    attributes {gemcut.inputs = ["x"], gemcut.outputs = ["y"], gemcut.caches = ["kv"]} {
  return %x, %c : !few, !full
}
