# Reads objdump's listing of gemm.cpp for AArch64. Prints each tile whose loop over k moves a vector to or from the
# stack, and complains too if it finds no such loop at all.
/^[0-9a-f]+ </ { name = $0; lines = 0; delete line_at; next }
name !~ /::tiles</ { next }
{
  line_at[$1] = ++lines
  text[lines] = $0
}
# A branch backwards closes a loop, which is an inner one if it holds no other branch.
$2 ~ /^b\./ && ($3 ":") in line_at {
  adds = spills = branches = 0
  for (i = line_at[$3 ":"]; i < lines; ++i) {
    adds += text[i] ~ /\tfmla\t/
    spills += text[i] ~ /\t(ld|st)[a-z]*\t[qds][0-9].*\[sp/
    branches += text[i] ~ /\t(b|b\..*|cbn?z|tbn?z)\t/
  }
  if (adds == 0 || branches > 0) next
  ++loops
  if (spills > 0) print name
}
END { if (loops == 0) print "there is no loop of fused multiply-adds" }
