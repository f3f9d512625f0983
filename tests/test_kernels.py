"""The counts of `make kernels`, on a program that is small enough to count by hand."""

from benchmarks.hlo import Loop, Program

TEXT = """
%take (table: f32[1000,4], rows: s32[8,1]) -> f32[8,4] {
  %table = f32[1000,4]{1,0} parameter(0)
  %rows = s32[8,1]{1,0} parameter(1)
  ROOT %taken = f32[8,4]{1,0} gather(%table, %rows), offset_dims={1}
}

%put (table: f32[1000,4], rows: s32[8,1], new: f32[8,4]) -> f32[1000,4] {
  %table = f32[1000,4]{1,0} parameter(0)
  %rows = s32[8,1]{1,0} parameter(1)
  %new = f32[8,4]{1,0} parameter(2)
  ROOT %written = f32[1000,4]{1,0} scatter(%table, %rows, %new), to_apply=%second
}

%body (state: (f32[1000,4], s32[8,1], pred[])) -> (f32[1000,4], s32[8,1], pred[]) {
  %state = (f32[1000,4]{1,0}, s32[8,1]{1,0}, pred[]) parameter(0)
  %table = f32[1000,4]{1,0} get-tuple-element(%state), index=0
  %rows = s32[8,1]{1,0} get-tuple-element(%state), index=1
  %go = pred[] get-tuple-element(%state), index=2
  %read = f32[8,4]{1,0} fusion(%table, %rows), kind=kLoop, calls=%take
  %product = (f32[8,4]{1,0}, s8[33554432]{0}) custom-call(%read), custom_call_target="gemm"
  %result = f32[8,4]{1,0} get-tuple-element(%product), index=0
  %write = f32[1000,4]{1,0} fusion(%table, %rows, %result), kind=kInput, calls=%put
  %again = s32[8,1]{1,0} copy(%rows)
  ROOT %next = (f32[1000,4]{1,0}, s32[8,1]{1,0}, pred[]) tuple(%write, %again, %go)
}

%condition (state: (f32[1000,4], s32[8,1], pred[])) -> pred[] {
  %state = (f32[1000,4]{1,0}, s32[8,1]{1,0}, pred[]) parameter(0)
  ROOT %go = pred[] get-tuple-element(%state), index=2
}

ENTRY %main (start: (f32[1000,4], s32[8,1], pred[])) -> (f32[1000,4], s32[8,1], pred[]) {
  %start = (f32[1000,4]{1,0}, s32[8,1]{1,0}, pred[]) parameter(0)
  ROOT %loop = (f32[1000,4]{1,0}, s32[8,1]{1,0}, pred[]) while(%start), condition=%condition, \
body=%body, metadata={op_name="jit(f)/while"}
}
"""


def test_launches_copies_and_bytes():
    rows, block = 8 * 4, 8 * 4 * 4
    traffic = (rows + 2 * block) + 2 * block + (rows + 2 * block) + 2 * rows
    assert Program(TEXT).loops() == [Loop("jit(f)/while", 0, 4, 1, traffic)]
