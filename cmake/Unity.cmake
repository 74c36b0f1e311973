# Most of a small file's time goes on its headers, so these compile several files as one.

# Files of one name, such as every cuda.cu. Different folders share no namespace, so nothing clashes.
function(voxops_merge_namesakes target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# The core's files that hold no kernel: the operators' front ends, and what all of them stand on.
function(voxops_merge_plain_files target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    if(source MATCHES "/src/ops/[^/]+/${stem}/[^/]+$")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP front_ends)
    elseif(source MATCHES "/src/((base|ops|tensor)/[^/]+|cpu/(context|dense_rows|isa|team)\\.cc)$")
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP support)
    endif()
  endforeach()
  # Each front end calls its own kernels' namespace `op`.
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_UNIQUE_ID op)
endfunction()
