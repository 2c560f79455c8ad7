CLI_LIBS += -l:libelf.a -l:libz.a -l:libzstd.a

$(BUILD)/obj/cli/doctor/gpu.o: cli/doctor/self_test.py
