find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The module calls bind_<name> for each ops/<name>.cc.
file(GLOB operator_bindings CONFIGURE_DEPENDS ops/*.cc)
list(TRANSFORM operator_bindings REPLACE ".*/(.+)\\.cc$" "VOXOPS_OPERATOR(\\1)" OUTPUT_VARIABLE lines)
list(JOIN lines "\n" lines)
file(CONFIGURE OUTPUT operators.inc CONTENT "${lines}\n")

nanobind_add_module(_core NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS NB_DOMAIN voxops
                    module.cc torch.cc ${operator_bindings})
target_include_directories(_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(_core PRIVATE VOXOPS_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE voxops voxops_internal)
# Each file is a few lines after nanobind's headers.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS _core LIBRARY DESTINATION voxops COMPONENT python)
