# Turns nvcc's PTX into lines of
#   RIG_KERNEL(name, max threads, static shared bytes, parameter bytes, {{offset, size}, ...})
#   RIG_DYNAMIC_SHARED(name)

# Sets `size` and `alignment` from a declaration such as `.param .align 8 .b8 name[16]`.
function measure(    i) {
  size = alignment = 0
  for (i = 1; i <= NF; i++) {
    if ($i ~ /^\.[bsuf][0-9]+$/) size = substr($i, 3) / 8
    # After `.ptr`, an alignment describes what is pointed to.
    if ($i == ".align" && !size) alignment = $(i + 1)
  }
  if (!size) {
    print "cannot read this PTX declaration: " $0 > "/dev/stderr"
    exit 1
  }
  if (!alignment) alignment = size
  if (match($0, /\[[0-9]+\]/)) size *= substr($0, RSTART + 1, RLENGTH - 2)
}

function round_up(bytes) { return int((bytes + alignment - 1) / alignment) * alignment }

/^\.extern \.shared / {
  sub(/\[.*/, "", $NF)
  print "RIG_DYNAMIC_SHARED(" $NF ")"
}

/^(\.[a-z]+ )?\.entry / {
  kernel = $0
  sub(/.*\.entry /, "", kernel)
  sub(/\(.*/, "", kernel)
  in_header = 1
  threads = 1024
  parameter_bytes = shared_bytes = 0
  parameters = ""
}

in_header && $1 == ".param" {
  measure()
  parameters = parameters "{" round_up(parameter_bytes) ", " size "}, "
  parameter_bytes = round_up(parameter_bytes) + size
}

in_header && $1 == ".maxntid" { threads = $2 * (NF > 2 ? $3 : 1) * (NF > 3 ? $4 : 1) }

/^\{/ { in_header = 0 }

kernel != "" && $1 == ".shared" {
  measure()
  shared_bytes = round_up(shared_bytes) + size
}

kernel != "" && /^\}/ {
  print "RIG_KERNEL(" kernel ", " threads ", " shared_bytes ", " parameter_bytes ", {" parameters "})"
  kernel = ""
}
