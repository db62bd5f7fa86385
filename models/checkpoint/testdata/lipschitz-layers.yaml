# Every layer of Lipschitz networks, on sizes that need padding.
input: [3, 32, 32]
layers:
  - pixel_unshuffle: 5
  - conv: {name: mix, out: 18, kernel: 1, constraint: orthogonal}
  - max_min
  - shift
  - cpl: {name: block, hidden: 8}
  - dct: {frequencies: 3, border: 1}
  - flatten
  - cpl: {name: reflection, hidden: 4, constraint: orthogonal}
  - linear: {name: hidden, out: 8, constraint: orthogonal}
  - max_min
  - linear: {name: head, out: 3, constraint: unit_rows}
