# flopwatch::cuda and flopwatch::hip. Neither needs its language: a plain .cpp file can link them.

# flopwatch_add_gpu_component(cuda|hip REQUIRED <target>... OPTIONAL <target>...)
function(flopwatch_add_gpu_component vendor)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "REQUIRED;OPTIONAL")
  foreach(library IN LISTS arg_OPTIONAL)
    if(TARGET ${library})
      # Ahead of the toolkit, whose folders may hold another copy.
      list(PREPEND arg_REQUIRED ${library})
    endif()
  endforeach()
  flopwatch_add_component(${vendor} 20 flopwatch::reference ${arg_REQUIRED})
  if(NOT TARGET flopwatch_${vendor})
    return()
  endif()
  string(TOUPPER ${vendor} language)
  # Eigen serves only host code here. Without this it turns its SIMD off in GPU files.
  target_compile_definitions(flopwatch_${vendor} INTERFACE EIGEN_NO_${language})
  if(${vendor}_std_20 IN_LIST CMAKE_${language}_COMPILE_FEATURES)
    target_compile_features(flopwatch_${vendor} INTERFACE ${vendor}_std_20)
  endif()
endfunction()

if(FLOPWATCH_CUDA AND (CMAKE_CUDA_COMPILER_LOADED OR NOT FLOPWATCH_CUDA STREQUAL "AUTO"))
  include(${CMAKE_CURRENT_LIST_DIR}/FindCuda.cmake)
  flopwatch_find_cuda()
  flopwatch_add_gpu_component(cuda REQUIRED flopwatch::cublaslt flopwatch::cudart
                              OPTIONAL flopwatch::cudnn_library flopwatch::nccl_library)
endif()

if(FLOPWATCH_HIP AND (CMAKE_HIP_COMPILER_LOADED OR NOT FLOPWATCH_HIP STREQUAL "AUTO"))
  include(${CMAKE_CURRENT_LIST_DIR}/FindHip.cmake)
  flopwatch_find_hip()
  flopwatch_add_gpu_component(hip REQUIRED flopwatch::amdhip64
                              OPTIONAL flopwatch::hipblaslt_library flopwatch::rocblas_library flopwatch::miopen_library)
endif()
